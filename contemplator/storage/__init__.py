"""Keeps ledgers level with their streams in Redis, and appends to them."""
