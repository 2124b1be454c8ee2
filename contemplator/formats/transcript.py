"""What every format gives: a conversation that is ready to publish, and the way to find and read one."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from contemplator.core.intake.entries import Entry, Item
from contemplator_events.types.conversation import SessionOpened

Warn = Callable[[str], None]


@dataclass(frozen=True)
class HostCompaction:
    """A summary that the host wrote after the entry `anchor`, whole. It replaced all through `last_dropped`."""

    anchor: str
    last_dropped: str | None
    summary: str


@dataclass(frozen=True)
class Transcript:
    """A session's entries, each after its parent, with the results that its file held among them."""

    id: str
    opened: SessionOpened
    items: list[Item]
    leaf: str | None
    compactions: tuple[HostCompaction, ...] = ()
    delegators: tuple[str, ...] = ()
    """The sessions that a subagent worked for."""

    @property
    def entries(self) -> list[Entry]:
        return [item for item in self.items if isinstance(item, Entry)]


class Format(Protocol):
    """One host's session files."""

    host: str
    """Its name, as people write it."""

    def files(self) -> list[Path]:
        """The host's session files on this machine."""

    def folder(self) -> Path:
        """Where `files` looks."""

    def detect(self, path: Path) -> bool:
        """Whether a file is in this format, judged by its start."""

    def read(self, path: Path, warn: Warn) -> Transcript:
        """Raises BadInput."""
