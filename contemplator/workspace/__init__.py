"""The project's memory as files under `.pi/`, which people may edit.

Each file that we write ends in a stamp: a comment that says what we wrote. A file is compared with its
own stamp, so an old copy, whether from git, another worktree or an editor's buffer, deletes nothing.
"""
