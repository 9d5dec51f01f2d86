"""The ways to name a task, as `--grammar` does.

Each module here has `load(reference)`, which gives the `Task`, or None if the reference is not its
kind. It may have an `ORDER`, in which it is asked.
"""
