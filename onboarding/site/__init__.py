"""The upper layer: fitting it to one site's records, and putting the fleet beneath it."""
