"""Many runs at once: a grid of settings, its workers, and what the runs have in common."""
