"""The frozen events, their ids, and the Redis stream log that holds them.

The stored format is public (docs/events.md). The Python names here are internal.
"""
