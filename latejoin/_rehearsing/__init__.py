"""What outages would cost: a sweep of them, each set against the unbroken session."""
