"""The checkout that a folder belongs to, and what its repository can be recognized by."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from contemplator.workspace import git
from contemplator_events.ids import fingerprint

_URL = re.compile(r"(?:(?!file:)[\w+.-]+://)?(?:[^@/]*@)?([\w.-]{2,})(?::\d+/|:(?!//)|/)(.+?)(?:\.git)?/*")


@dataclass(frozen=True)
class Repository:
    """A checkout. `root` is its top, where its own `.pi/` is. `id` is a hash of its main worktree's path.

    `shared_git` is the git folder that all its worktrees share, and `own_git` is this worktree's.
    """

    id: str
    root: Path
    shared_git: Path | None = None
    own_git: Path | None = None

    @property
    def checkout_id(self) -> str:
        return _id(self.root)

    def first_move(self) -> str:
        """The first line of the reflog. It stays with this very clone, wherever that goes, until git expires it."""
        return _first_line(self.shared_git / "logs/HEAD") if self.shared_git else ""

    def is_clone(self) -> bool:
        return "\tclone: " in self.first_move()

    def branch(self) -> str:
        return _first_line(self.own_git / "HEAD") if self.own_git else ""

    def last_move(self) -> str:
        """A value that changes with every commit, merge, reset and checkout."""
        log = self.own_git / "logs/HEAD" if self.own_git else None
        return f"{self.branch()} {log.stat().st_size if log and log.is_file() else 0}"

    def first_commit(self, timeout_seconds: float) -> str:
        """Empty in a shallow clone, which does not have it."""
        if not self.shared_git or (self.shared_git / "shallow").exists():
            return ""
        roots = ("rev-list", "--max-parents=0", "--first-parent", "HEAD", "--")
        return git.text(self.root, *roots, timeout_seconds=timeout_seconds)

    def remote(self) -> str:
        """The host and path of `origin` or of the only remote, the same by any protocol and with no password."""
        listed = git.text(self.root, "config", "--local", "--get-regexp", r"^remote\..*\.url$")
        urls = {name: url for name, _, url in (line.partition(" ") for line in listed.splitlines())}
        url = next(iter(urls.values())) if len(urls) == 1 else urls.get("remote.origin.url", "")
        found = _URL.fullmatch(url) if self.shared_git and ":" in url else None
        return f"{found[1]}/{found[2].lstrip('/')}".lower() if found else ""


def locate(folder: str | os.PathLike[str]) -> Repository:
    start = Path(os.path.realpath(os.path.expanduser(folder)))
    for root in (start, *start.parents):
        if found := _git_folders(root / ".git"):
            named_by, shared, own = found
            # Named by the main worktree, so that a folder stays the same project after `git init`.
            return Repository(
                _id(named_by.parent if named_by.name == ".git" else named_by), root, shared, own
            )
    return Repository(_id(start), start)


def _id(path: Path) -> str:
    return fingerprint(ascii(str(path)), length=16)


def _first_line(path: Path) -> str:
    try:
        with path.open(encoding="utf-8", errors="replace") as file:
            return file.readline(1000).strip()
    except OSError:
        return ""


def _git_folders(marker: Path) -> tuple[Path, Path | None, Path | None] | None:
    """The path that names the repository, its shared git folder, and this worktree's own."""
    try:
        if marker.is_dir():
            return marker.resolve(), marker.resolve(), marker.resolve()
        own = (marker.parent / marker.read_text("utf-8").removeprefix("gitdir:").strip()).resolve()
        # The repository must know this folder, or any folder could claim another project's memory.
        if not (own / "commondir").is_file():  # a submodule
            tree = git.text(marker.parent, "config", "--file", str(own / "config"), "core.worktree")
            return (
                (marker, own, own)
                if tree and (own / tree).resolve() == marker.parent
                else (marker, None, None)
            )
        back = (own / (own / "gitdir").read_text("utf-8").strip()).resolve()
        if back != marker:
            return marker, None, None
        shared = (own / (own / "commondir").read_text("utf-8").strip()).resolve()
        return shared, shared, own
    except (OSError, ValueError):
        return None
