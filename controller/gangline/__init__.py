"""Gangline: a Kubernetes scheduler that starts a group of pods together or not at all."""
