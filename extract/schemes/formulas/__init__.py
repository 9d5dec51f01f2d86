"""Formulas: roles as products of named factors, and the search for them."""
