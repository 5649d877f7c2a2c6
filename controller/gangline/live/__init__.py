"""The async shells that connect the engine to an API server."""
