"""Errors, limits, atomic files, progress: what every other package needs."""
