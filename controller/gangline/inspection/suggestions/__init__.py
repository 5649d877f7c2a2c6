"""Changes that might let a group run. Each is only a guess until it is simulated."""
