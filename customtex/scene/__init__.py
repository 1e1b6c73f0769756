"""The Scene record and its loaders."""
