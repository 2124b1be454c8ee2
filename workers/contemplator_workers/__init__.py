"""The workers: dramatiq actors, the agents and their prompts, model access, and the retry and budget guards.

All of it is internal. Run it as a process: `python -m contemplator_workers`.
"""
