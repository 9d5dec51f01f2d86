"""A local page to experiment in, driven by the library."""
