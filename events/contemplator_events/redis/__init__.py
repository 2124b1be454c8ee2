"""The log and the schedule in Redis. lua/prelude.lua lists the keys."""
