"""Finds nodes for the pods of one group, or says why there are none."""
