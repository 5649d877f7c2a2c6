"""Carries out the engine's decisions: binds, evictions and releases."""
