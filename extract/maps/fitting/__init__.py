"""Fit a formula to a site's states, and choose among formulas."""
