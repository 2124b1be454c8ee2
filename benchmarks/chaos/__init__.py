"""Drives sessions through a fleet while breaking it, and then checks the log. All on loopback."""
