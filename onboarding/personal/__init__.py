"""Moving class centres toward one site's labelled records."""
