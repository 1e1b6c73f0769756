"""Scores of an exported scene, one scorer a file."""
