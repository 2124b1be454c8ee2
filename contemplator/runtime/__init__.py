"""The embedded runtime: a private Redis server and workers that start on demand and exit when idle.

Every process of it holds a file lock for its whole life, so a free lock means that it is gone, however
it ended. A client takes the free lock and hands it to the process that it starts.
"""
