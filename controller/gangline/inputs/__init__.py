"""Hands API objects and polled data to the engine and its plugins, live or in a simulation."""
