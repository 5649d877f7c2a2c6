"""Keeps pods off the nodes that a health report distrusts, and prefers the healthiest."""

from gangline_node_health.policy import NodeHealth

__all__ = ["NodeHealth"]
