"""Answers questions about the engine's state, for status, metrics and `explain`."""
