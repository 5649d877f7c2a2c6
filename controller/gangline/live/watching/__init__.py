"""Finds the kinds that the cluster serves, and feeds their objects to the engine."""
