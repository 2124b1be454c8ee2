"""Makes events of what comes in: entries, memories, signals and forks."""
