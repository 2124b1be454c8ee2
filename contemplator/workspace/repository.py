"""Which project a folder belongs to: its git repository, shared by its worktrees, or else itself."""

import os
from dataclasses import dataclass
from pathlib import Path

from contemplator_events.ids import fingerprint


@dataclass(frozen=True)
class Repository:
    """`root` is the top of this worktree, where its own `.pi/` is."""

    id: str
    root: Path


def locate(folder: str | os.PathLike[str]) -> Repository:
    start = Path(os.path.realpath(os.path.expanduser(folder)))
    for root in (start, *start.parents):
        if repository := _git_folder(root / ".git"):
            # Named by the main worktree, so that a folder stays the same project after `git init`.
            return Repository(_id(repository.parent if repository.name == ".git" else repository), root)
    return Repository(_id(start), start)


def _id(path: Path) -> str:
    return fingerprint(ascii(str(path)), length=16)


def _git_folder(marker: Path) -> Path | None:
    try:
        if marker.is_dir():
            return marker.resolve()
        own = (marker.parent / marker.read_text("utf-8").removeprefix("gitdir:").strip()).resolve()
        if not (own / "commondir").is_file():
            return marker  # a submodule
        # The repository must know this worktree, or any folder could claim another project's memory.
        if (own / (own / "gitdir").read_text("utf-8").strip()).resolve() != marker:
            return marker
        return (own / (own / "commondir").read_text("utf-8").strip()).resolve()
    except (OSError, ValueError):
        return None
