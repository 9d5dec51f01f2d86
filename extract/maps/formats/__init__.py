"""How a map is stored, with a module for each file.

No other code knows these keys, so a type of `results.py` can change if its conversion here does.
`storage/upgrade.py` first brings an older file to today's format.
"""
