"""One scheduling cycle: place the group, or else preempt for it, or else hold room for it."""
