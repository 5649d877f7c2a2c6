"""Dynamic Resource Allocation."""
