"""Bundles, and the file format that they share with checkpoints."""
