"""The small networks that come with rolerules, and their training."""
