"""The public classes: thin, documented faces of the engine's streams."""
