"""What a finished run holds, taken together."""
