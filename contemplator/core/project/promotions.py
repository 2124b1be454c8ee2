"""Promotions: what a note has earned by its evidence, and the rules that are in force."""

from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import re2

from contemplator.core.project.ledger import ProjectLedger
from contemplator.core.project.notes import Note
from contemplator.core.text.patterns import compile_pattern
from contemplator_events.ids import fingerprint
from contemplator_events.types.project import Destination, PageRecord, Status, Trigger
from contemplator_events.types.records import RecordedCall

THRESHOLDS: dict[Destination, int] = {"enforcement": 3, "skill": 3, "project_rule": 5}


@dataclass(frozen=True)
class Promotion:
    note: Note
    destination: Destination
    status: Status
    reason: str

    @property
    def id(self) -> str:
        return fingerprint(self.destination, self.note.id)


def all_promotions(ledger: ProjectLedger) -> Iterator[Promotion]:
    skills = {page.cites[0]: page for page in ledger.pages.values() if page.kind == "skill"}
    for note in ledger.active.values():
        for destination, threshold in THRESHOLDS.items():
            offer = _offer(note, destination, skills.get(note.id)) if note.count >= threshold else None
            if offer:
                # A rejection outlives rewording. An approval was for these very words.
                rejected = any(ledger.decisions.get((old, destination)) == "rejected" for old in note.lineage)
                status = ledger.decisions.get((note.id, destination)) or (
                    "rejected" if rejected else offer[0]
                )
                yield Promotion(note, destination, status, offer[1])


def applied(ledger: ProjectLedger, destination: Destination) -> list[Note]:
    found = (promotion for promotion in all_promotions(ledger) if promotion.destination == destination)
    return [promotion.note for promotion in found if promotion.status == "applied"]


def enforced(ledger: ProjectLedger) -> list[tuple[Note, Trigger]]:
    """Marking a note as enforced in its file turns on a warning at once. A block always needs its approval."""
    approved = {note.id for note in applied(ledger, "enforcement")}
    return [
        (note, trigger if note.id in approved else trigger.model_copy(update={"action": "warn"}))
        for note in ledger.active.values()
        if (trigger := note.record.trigger) and (note.enforced or note.id in approved)
    ]


def fires(trigger: Trigger, call: RecordedCall) -> bool:
    """Whether a trigger is about this call, whichever tool runs the command or writes the path."""
    if trigger.kind == "tool_name":
        return call.name.casefold() == trigger.value.casefold()
    if trigger.kind == "file_modified":
        return any(fnmatchcase(path, start + trigger.value) for path in call.written for start in ("", "*/"))
    if trigger.kind == "bash_contains":
        return trigger.value in call.command
    pattern = compiled(trigger.value)
    return bool(call.command and pattern and pattern.search(call.command))


def compiled(pattern: str) -> Any:
    """None if RE2 does not take it."""
    try:
        return compile_pattern(pattern)
    except re2.error:
        return None


def _offer(note: Note, destination: Destination, skill: PageRecord | None) -> tuple[Status, str] | None:
    """The status that a promotion starts in, and what it would do."""
    record = note.record
    if destination == "skill":
        return (
            ("applied", f"a recurring workflow, kept in .pi/skills/{skill.name}/SKILL.md") if skill else None
        )
    if record.basis != "user":
        return None
    if destination == "project_rule":
        is_rule = record.category not in ("done", "fact", "episode", "persona")
        return ("proposed", "would stand in every session's system prompt, for good") if is_rule else None
    if not (trigger := record.trigger):
        return None
    return (
        "applied" if trigger.action == "warn" else "proposed",
        f"{trigger.action}s on {trigger.kind} {trigger.value!r}",
    )
