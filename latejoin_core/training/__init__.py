"""Training with torch. Import these modules late: serving a bundle needs none of them."""
