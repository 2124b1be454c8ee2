"""Questions to git. None of them changes anything."""

import os
import subprocess
from pathlib import Path

TIMEOUT_SECONDS = 10


def ask(folder: Path, *arguments: str, timeout_seconds: float = TIMEOUT_SECONDS) -> bytes | None:
    """What git prints in that folder, or None if it fails, is too slow or is not installed."""
    # Inside a git hook these name another repository.
    hidden = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
    env = {name: value for name, value in os.environ.items() if name not in hidden}
    options = ["-c", "core.fsmonitor=", "-c", "log.showSignature=false", "--no-optional-locks"]
    try:
        done = subprocess.run(
            ["git", *options, *arguments],
            cwd=folder,
            env=env | {"GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout_seconds,
            check=True,
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    return done.stdout


def text(folder: Path, *arguments: str, timeout_seconds: float = TIMEOUT_SECONDS) -> str:
    """Like `ask`, as text. It is empty if git has no answer."""
    return (ask(folder, *arguments, timeout_seconds=timeout_seconds) or b"").decode(errors="replace").strip()
