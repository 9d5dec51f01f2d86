"""What a role may depend on."""
