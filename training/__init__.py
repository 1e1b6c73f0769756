"""Trains the miniature model set: python -m training --help."""
