"""Runs a job history through the real engine, in virtual time."""
