"""A run's folder: settings, storage, locking and resuming. It knows no stage."""
