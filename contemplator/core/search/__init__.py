"""Ranked search. The indexes are projections, built on first use and then kept level."""
