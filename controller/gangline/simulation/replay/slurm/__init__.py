"""Reads what Slurm's sacct prints."""
