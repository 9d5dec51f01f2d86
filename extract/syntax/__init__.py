"""Grammars, parses, word classes and structural features."""
