"""Rules for given roles. Start reading at `induce.py`."""
