"""Memory as the agent gets it: the text of a compaction, and recall."""
