"""A module for each kind of network. Its `KIND` is a `NetworkKind`."""
