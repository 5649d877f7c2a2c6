"""Self-contained HTML pages that show a simulation or a replay."""
