"""The CEL of device selectors, as Kubernetes has it, on top of cel-expr-python."""

from gangline_plugins.devices.cel.selectors import CelDevice, SelectorError, check, matches

__all__ = ["CelDevice", "SelectorError", "check", "matches"]
