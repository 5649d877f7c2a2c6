"""What the scheduler knows about the cluster. Only the event loop touches it."""
