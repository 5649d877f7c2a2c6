"""Evictions with a proven destination, and room for the pods that will replace others."""
