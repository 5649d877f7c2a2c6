"""Keeps the waiting groups, and decides which one gets the next cycle."""
