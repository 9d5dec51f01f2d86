"""The run: from a network's encodings to rules, an equation and a verdict. See `pipeline.py`."""
