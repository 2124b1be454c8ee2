"""The exam: how much of what an agent needs can be answered from a memory alone.

A model writes questions from the transcript, answers them from each memory, and grades the answers blind.
So every score is model-labelled.
"""
