"""A run: its settings, its stages, and the folder that holds their results."""
