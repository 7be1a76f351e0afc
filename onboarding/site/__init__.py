"""What a site's labels show of it."""
