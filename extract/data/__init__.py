"""Inputs, encodings and roles, and the readers of their files."""
