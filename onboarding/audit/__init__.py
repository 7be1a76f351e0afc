"""Every decision that differs between two related bundles."""
