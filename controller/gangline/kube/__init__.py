"""Talks to the API server. No other package imports kubernetes_asyncio."""
