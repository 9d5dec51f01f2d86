"""Prompts for a language model: a template, a table of pairs, or a grammar's sentences."""
