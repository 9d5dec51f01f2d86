"""The map: what a language model stores where. Start at `pipeline.py`."""
