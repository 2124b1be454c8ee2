"""Real git, with a scratch identity."""

import subprocess


def git(folder, *arguments):
    options = ["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "init.defaultBranch=main"]
    done = subprocess.run(
        ["git", "-C", folder, *options, *map(str, arguments)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def new_repository(folder, name="first"):
    """`name` makes its first commit differ from another's."""
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q")
    git(folder, "commit", "-q", "--allow-empty", "-m", name)
    return folder
