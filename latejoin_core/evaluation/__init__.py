"""Built-in data, dealing a table out to sites, and accuracy on labelled records."""
