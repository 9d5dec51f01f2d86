"""A run's folder: settings, storage and resuming."""
