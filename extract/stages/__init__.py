"""The stages of a run. Each computes one record, and writes its own files."""
