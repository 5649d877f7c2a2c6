"""Finishes or releases the gangs that are running below their minimum."""
