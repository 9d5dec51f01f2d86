"""What a map says in words."""
