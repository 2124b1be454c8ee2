"""Renderer 1, frozen. Its compactions stored no text, so this is the only way to print and verify them.

It shares no rule with today's ledger and render, and no byte of its output may change. Later compactions
store their text, so no other renderer has to be kept. Only `replay.verify` imports it.
"""
