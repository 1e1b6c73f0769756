"""Cameras, and what each pixel of a camera sees."""
