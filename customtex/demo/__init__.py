"""A procedural room and procedural references, so that the demo needs no download."""
