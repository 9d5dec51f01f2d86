"""A finished run, opened from its folder."""
