"""Turns hosts' transcripts into entries, and says who spoke and what each call does."""
