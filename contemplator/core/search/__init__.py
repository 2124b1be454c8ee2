"""Ranked search. The indexes are projections in memory, built on first use and then kept level."""
