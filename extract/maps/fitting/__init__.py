"""Find a site's formula, fit it and test it."""
