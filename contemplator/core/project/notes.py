"""A note as it stands: its evidence, its score, and whether two texts say the same."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

from contemplator.core.text.clean import clean
from contemplator.core.text.lines import one_line
from contemplator.core.text.times import DAY_MS
from contemplator_events.errors import BadInput
from contemplator_events.ids import fingerprint
from contemplator_events.types.project import Author, Category, NoteRecord

MAX_CHARACTERS = 4000
DECAY_DAYS: dict[Category, int] = {
    "preference": 90, "lesson": 60, "pattern": 30, "decision": 30, "done": 14, "mistake": 14, "fact": 60,
    "persona": 90, "episode": 30, "instruction": 90,
}  # fmt: skip
CHAT_CATEGORIES = ("persona", "episode", "instruction")
ONLY_FROM_THE_USER = ("preference", "persona", "instruction")
WEIGHTS = {"user": 0.9, "tool": 0.7, "agent": 0.6}  # by basis; what a person wrote down weighs 1

_MARK = re.compile(r"(?:[*_]{0,2}\((pinned|enforced)\)[*_]{0,2}|(\{#[0-9a-f]{1,64}\}))$", re.IGNORECASE)
_WORD = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]|[^\W_\u3040-\u9fff\uac00-\ud7af]+")


@dataclass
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

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def count(self) -> int:
        return max(len(self.origins), 1)

    def score(self, now: int) -> float:
        weight = WEIGHTS[self.record.basis] if self.record.by == "dreamer" else 1.0
        days = max(now - self.reinforced_at, 0) / DAY_MS
        return weight * math.exp(-days / DECAY_DAYS[self.record.category]) * math.log1p(self.count)

    def line(self) -> str:
        return f"[{self.id}] {self.record.category} ({self.record.basis}): {self.record.text}"


def record(category: Category, text: str, at: int, by: Author, **fields: Any) -> NoteRecord:
    text = unmarked(one_line(clean(text)))[0]
    if not 0 < len(text) <= MAX_CHARACTERS:
        raise BadInput(f"a note has 1 to {MAX_CHARACTERS:,} characters, not {len(text):,}")
    note_id = fingerprint("note", category, text, *sorted(fields.get("evidence", ())))
    fields.setdefault("basis", "user")
    return NoteRecord(id=note_id, category=category, text=text, at=at, by=by, **fields)


def unmarked(text: str) -> tuple[str, list[str]]:
    """A text without the marks that may end its line in a topic file, and those marks."""
    marks: list[str] = []
    while mark := _MARK.search(text, max(len(text) - 80, 0)):
        marks.append(mark[2] or mark[1].lower())
        text = text[: mark.start()].rstrip()
    return text, marks


def wording(text: str) -> str:
    """Equal for texts that differ only in case, spacing or a final full stop."""
    return " ".join(text.casefold().split()).rstrip(".")


def likeness(first: str, second: str) -> float:
    """The share of their words that two texts have in common."""
    ours, theirs = (set(_WORD.findall(text.casefold())) for text in (first, second))
    return len(ours & theirs) / (len(ours | theirs) or 1)
