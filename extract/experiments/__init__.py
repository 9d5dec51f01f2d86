"""Many runs at once: sweeps, and the grid of digit tasks."""
