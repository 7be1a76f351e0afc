"""Adding classes to a model without losing the old ones."""
