"""Locks, the files that we own, digests and old formats."""
