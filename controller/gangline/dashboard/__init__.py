"""`gangline dashboard`: a live page that only reads the cluster."""
