"""Patch a language model's states, and measure what that does."""
