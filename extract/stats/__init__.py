"""Ridge regression, intervals and successive halving."""
