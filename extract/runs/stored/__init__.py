"""What a finished run stores, and reading it back."""
