"""Dynamic Resource Allocation: choosing devices for a gang's claims, and allocating them."""

from gangline_plugins.devices.plugin import Devices

__all__ = ["Devices"]
