"""Makes the record of a memory from text that a model or another tool wrote."""

import re
from collections.abc import Iterable
from typing import Any, Protocol, get_args

from contemplator.core.ledger import digest
from contemplator.core.text import tokens
from contemplator.core.text.clean import clean
from contemplator.core.text.lines import clip, one_line
from contemplator_events.ids import MEMORY_ID, memory_id
from contemplator_events.types.records import Basis, MemoryKind, MemoryRecord, SaidBy

MAX_CHARACTERS = 16_000
STRENGTH: dict[Basis, int] = {"agent": 0, "tool": 1, "user": 2}
_BRACKETS = re.compile(r"\[([^\[\]]{12,2000})\]")
_ID = re.compile(rf"\b{MEMORY_ID}\b")


class Source(Protocol):
    @property
    def author(self) -> SaidBy: ...
    @property
    def calls(self) -> object: ...


def record(kind: MemoryKind, text: str, at: int, **fields: Any) -> MemoryRecord:
    """The id comes from the text and its evidence, unless `fields` has one."""
    text = clip(one_line(clean(text)), MAX_CHARACTERS)
    evidence = (*fields.get("sources", ()), *fields.get("cites", ()))
    fields.setdefault("id", memory_id(text if kind == "observation" else f"{kind}: {text}", evidence))
    return MemoryRecord(kind=kind, text=text, at=at, tokens=tokens.count(text), **fields)


def citations(text: str) -> list[str]:
    """The memory ids in square brackets, alone or in a list, each once."""
    return list(
        dict.fromkeys(found for inside in _BRACKETS.findall(text) for found in _ID.findall(inside.lower()))
    )


def checked_basis(claimed: str | None, sources: Iterable[Source]) -> Basis:
    """The claimed basis if a source bears it out; otherwise that of the weakest source."""
    entries = list(sources)
    present = {digest.BASIS[entry.author] for entry in entries}
    for basis in present:
        if basis == claimed:
            return basis
    if claimed == "agent":
        return "agent"
    # A call that is cited beside its result adds no claim.
    speaking = {digest.BASIS[entry.author] for entry in entries if not ("tool" in present and entry.calls)}
    return weakest(speaking)


def weakest(bases: Iterable[Basis]) -> Basis:
    return min(bases, key=STRENGTH.__getitem__, default="agent")


def one_of(value: Any, choices: Any, default: str) -> str:
    """The value if it is among a Literal's choices."""
    return value if value in get_args(choices) else default
