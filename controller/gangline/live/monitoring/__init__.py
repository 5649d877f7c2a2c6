"""Serves the probes and the Prometheus metrics."""
