"""Read-only answers for people: the queue, why a group waits, and snapshots."""
