"""The one model that every wire format is read into. Plain values, no I/O."""
