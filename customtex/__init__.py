"""Texture indoor 3D scenes from one reference picture per object."""

__version__ = "0.1.0"
