"""Stable Diffusion's frozen blocks, with fewer passes over a GPU's memory."""
