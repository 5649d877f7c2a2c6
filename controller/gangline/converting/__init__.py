"""Rewrites manifests between the forms in which a gang can be written."""
