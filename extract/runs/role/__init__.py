"""ROLE, and rules induced from given roles."""
