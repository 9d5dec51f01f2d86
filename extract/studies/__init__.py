"""Analyses that are made of many runs, or that build on one."""
