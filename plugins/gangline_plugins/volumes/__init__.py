"""Persistent volumes: where a pod's claims let it run, and binding those that wait for a pod."""

from gangline_plugins.volumes.plugin import Volumes

__all__ = ["Volumes"]
