"""Grammars, their parses and their word classes."""
