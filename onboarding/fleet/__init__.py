"""The lower layer: what the federation and the pools' summaries know together."""
