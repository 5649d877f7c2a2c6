"""The engine on manifests, with no API server."""
