"""Manifests, stages, the cache and the Ray driver."""
