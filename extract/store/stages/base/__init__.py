"""What the stages work with."""
