"""What git knows about the files under `.pi/memory/`: who changed them, and which lines were removed on purpose."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from contemplator.workspace import git, topics
from contemplator.workspace.folder import File, Folder
from contemplator.workspace.repository import Repository

MAX_COMMITS = 500
MAX_MOVES = 2000  # of the reflog


@dataclass(frozen=True)
class Change:
    """The latest commit that touched a line. `at` is its time, and `is_new` says that the last sync did not see it."""

    removed: bool
    made_here: bool
    is_new: bool
    at: int


class History:
    """Asks git only when it is asked itself. Outside a repository, every change is one made by hand."""

    def __init__(self, repository: Repository, folder: Folder, last_head: str) -> None:
        self._root = repository.root
        self._is_git = (repository.root / ".git").exists()
        self._folder = folder
        self._last_head = last_head
        self._staged: dict[str, File | None] = {}

    @cached_property
    def head(self) -> str:
        return self._text("rev-parse", "--verify", "HEAD")

    def staged(self, name: str) -> File | None:
        """The file as git's index has it, or None if it is not tracked."""
        if name not in self._staged:
            data = git.ask(self._root, "cat-file", "blob", f":./.pi/{name}") if self._is_git else None
            try:
                self._staged[name] = None if data is None else self._folder.decoded(name, data)
            except ValueError:
                self._staged[name] = File(name, data)
        return self._staged[name]

    def was_saved_by_hand(self, name: str) -> bool:
        """False if git itself has put the file there, as after a checkout, a pull, a restore or a stash."""
        if not self.head or self.staged(name) is None:
            return True
        return bool(self._text("diff-index", "--name-only", "HEAD", "--", f":(literal).pi/{name}"))

    def was_committed_here(self, name: str) -> bool:
        """Whether the latest commit to a file was made in this checkout, since the last sync."""
        commit = self._text("rev-list", "-1", "HEAD", "--", f":(literal).pi/{name}")
        return commit in self._own_commits and self._is_new(commit)

    @cached_property
    def answers(self) -> bool:
        """False if git is missing or refuses this repository, so that nobody can tell whose a line is."""
        return not self._is_git or bool(self._text("rev-parse", "--git-dir"))

    @cached_property
    def changes(self) -> dict[str, Change]:
        """The latest change to each line of the topic files, by its key.

        Merges do not count: a union merge keeps a deleted line if the other side added one next to it.
        """
        if not self.head:
            return {}
        found: dict[str, Change] = {}
        for commit, seconds, patch in self._commits():
            for sign in "+-":  # a line that was moved or marked anew is on both sides, and stays
                side = "\n".join(line[1:].rstrip("\r") for line in patch.split("\n") if line.startswith(sign))
                change = Change(
                    sign == "-", commit in self._own_commits, self._is_new(commit), seconds * 1000
                )
                for key in topics.keys_in(self._folder.erase(side)):
                    found.setdefault(key, change)
        return found

    def _is_new(self, commit: str) -> bool:
        return self._new_commits is None or commit in self._new_commits

    @cached_property
    def _new_commits(self) -> set[str] | None:
        """Those that the last sync did not see. None stands for all of them."""
        if not self._last_head:
            return None
        listed = git.ask(self._root, "rev-list", *self._tips(), f"^{self._last_head}", "--")
        return None if listed is None else set(listed.decode().split())

    def _commits(self) -> Iterator[tuple[str, int, str]]:
        order = ["--full-history", "--no-merges", "--date-order", f"-{MAX_COMMITS}", "--format=%x00%H %ct"]
        patch = ["--root", "-p", "-U0", "--no-color", "--no-renames", "--no-ext-diff", "--no-textconv"]
        log = self._text("log", *order, *patch, *self._tips(), "--", f".pi/{topics.FOLDER}")
        for commit, seconds, text in re.findall(r"\0([0-9a-f]+) (\d+)([^\0]*)", log):
            yield commit, int(seconds), text

    def _tips(self) -> list[str]:
        """HEAD; or, just after a rebase, its two sides, since the replayed commits have been through a merge."""
        if self._moves and re.match(r"[^:]*\(finish\)", self._moves[0][1]):
            for number, (onto, action) in enumerate(self._moves[:-1]):
                if re.match(r"[^:]*\(start\)", action):
                    return [onto, self._moves[number + 1][0]]
        return ["HEAD"]

    @cached_property
    def _moves(self) -> list[tuple[str, str]]:
        """The reflog, the latest first: each commit, and how HEAD came to it."""
        log = self._text("log", "--walk-reflogs", f"-{MAX_MOVES}", "--format=%H %gs", "HEAD", "--")
        return re.findall(r"^([0-9a-f]+) (.*)", log, re.MULTILINE)

    @cached_property
    def _own_commits(self) -> set[str]:
        own = ("commit:", "commit (initial):", "commit (amend):", "revert:")
        return {commit for commit, action in self._moves if action.startswith(own)}

    def _text(self, *arguments: str) -> str:
        return git.text(self._root, *arguments) if self._is_git else ""
