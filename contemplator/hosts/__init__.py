"""The ways in for an agent program. Each is a thin adapter over the engine."""
