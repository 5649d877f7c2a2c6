"""The exact search, for the groups that the greedy pass cannot settle."""
