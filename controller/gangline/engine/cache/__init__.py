"""What the scheduler knows: watched objects, assumed pods, evictions and reservations."""
