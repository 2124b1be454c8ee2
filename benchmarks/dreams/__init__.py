"""What a model makes of a run of real sessions: its notes, and what each next session would be told."""
