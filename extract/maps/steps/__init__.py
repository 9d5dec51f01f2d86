"""The steps that `pipeline.py` calls. Each keeps its work in the folder, to go on from."""
