"""Bringing late sites' discoveries back together, from their bundles alone."""
