"""Keeps statuses and other objects up to date, when no bind needs the API server."""
