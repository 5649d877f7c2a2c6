"""Gangline: a Kubernetes scheduler that starts a group of pods together or not at all.

Only `gangline.plugin` and `gangline.testing` are public. See docs/compatibility.md.
"""
