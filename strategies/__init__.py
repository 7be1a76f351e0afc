"""Flower strategies, one for each phase of a session, over pure aggregation functions."""
