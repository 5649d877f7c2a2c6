"""Keeps Jobs alive through evictions, by suspending them in place of deleting their pods."""
