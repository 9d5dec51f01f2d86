"""Least squares, the compact factors and the equation."""
