"""A note as it stands: its evidence, its score, and whether two texts say the same."""

import math
import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from contemplator.core.project import marks
from contemplator.core.text.clean import clean
from contemplator.core.text.lines import one_line
from contemplator.core.text.times import DAY_MS
from contemplator_events.errors import BadInput
from contemplator_events.ids import fingerprint
from contemplator_events.types.project import Author, Category, NoteRecord, PageRecord, Trigger

MAX_CHARACTERS = 4000
DECAY_DAYS: dict[Category, int] = {
    "preference": 90, "lesson": 60, "pattern": 30, "decision": 30, "done": 14, "mistake": 14, "fact": 60,
    "persona": 90, "episode": 30, "instruction": 90,
}  # fmt: skip
CHAT_CATEGORIES = ("persona", "episode", "instruction")
ONLY_FROM_THE_USER = ("preference", "persona", "instruction")
WEIGHTS = {"user": 0.9, "tool": 0.7, "agent": 0.6}  # by basis; what a person wrote down weighs 1

_WORD = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]|[^\W_\u3040-\u9fff\uac00-\ud7af]+")


@dataclass(eq=False)
class Note:
    """`lineage` is its own id and those of all the notes that it has replaced."""

    record: NoteRecord
    position: int
    reinforced_at: int
    evidence: dict[str, None] = field(default_factory=dict)
    origins: set[str] = field(default_factory=set)
    lineage: set[str] = field(default_factory=set)
    state: str = "active"
    pinned: bool = False
    enforced: bool = False
    from_file: bool = False
    """Its words came from the project's folder, and count only where that is trusted."""
    guard: Trigger | None = None
    """A trigger that a person gave it. The dreamer's own is in the record."""
    guard_is_shipped: bool = False
    """The guard came with the repository, and this user has not approved it."""
    first_release: bool = False
    """The first release dreamt it, and its line stays as that release wrote it."""

    @property
    def is_shipped(self) -> bool:
        """It came with the repository."""
        return self.record.by == "repository"

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def count(self) -> int:
        return max(len(self.origins), 1)

    def score(self, now: int) -> float:
        weight = 1.0 if self.record.by in ("user", "file") else WEIGHTS[self.record.basis]
        days = max(now - self.reinforced_at, 0) / DAY_MS
        return weight * math.exp(-days / DECAY_DAYS[self.record.category]) * math.log1p(self.count)

    def line(self) -> str:
        return f"[{self.id}] {self.record.category} ({label(self.record)}): {self.record.text}"


def record(category: Category, text: str, at: int, by: Author, **fields: Any) -> NoteRecord:
    text = marks.split(one_line(clean(text)))[0]
    if not 0 < len(text) <= MAX_CHARACTERS:
        raise BadInput(f"a note has 1 to {MAX_CHARACTERS:,} characters, not {len(text):,}")
    note_id = fingerprint("note", category, text, *sorted(fields.get("evidence", ())))
    fields.setdefault("basis", "user")
    return NoteRecord(id=note_id, category=category, text=text, at=at, by=by, **fields)


def label(record: NoteRecord | PageRecord) -> str:
    """Whose word it is."""
    if record.by != "repository":
        return record.basis
    return "repository" if record.basis == "user" else f"repository, {record.basis}"


def wording(text: str) -> str:
    """Equal for texts that differ only in case, spacing or a final full stop."""
    return " ".join(text.casefold().split()).rstrip(".")


def key_of(text: str) -> str:
    """A hash of the wording, by which a note is found in a file."""
    return fingerprint(wording(text))


def likeness(first: str, second: str) -> float:
    """The share of their words that two texts have in common."""
    ours, theirs = _words(first), _words(second)
    return len(ours & theirs) / (len(ours | theirs) or 1)


@lru_cache(1000)
def _words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.casefold()))
