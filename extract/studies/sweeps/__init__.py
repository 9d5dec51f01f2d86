"""Grids of runs, and what they share."""
