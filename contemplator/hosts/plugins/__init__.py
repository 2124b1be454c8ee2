"""The Python side of the plugins for Claude Code and Codex, which follow the host's own transcript."""
