"""A run's folder: its manifest, and safe writing and resuming."""
