"""Screening a pool and grouping what is new in it."""
