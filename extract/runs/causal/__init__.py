"""Causal tests: substitution, surgery and their controls."""
