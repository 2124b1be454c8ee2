"""Promotions: what is offered for a note, and what has been decided."""

from collections.abc import Iterator
from dataclasses import dataclass

from contemplator.core.project import marks
from contemplator.core.project.ledger import ProjectLedger
from contemplator.core.project.notes import Note
from contemplator_events.ids import fingerprint
from contemplator_events.types.project import Destination, NoteGuarded, PromotionDecided, Status, Trigger
from contemplator_events.types.records import Event

THRESHOLDS: dict[Destination, int] = {"enforcement": 2, "skill": 3, "project_rule": 5}
EVIDENCE_TO_WARN_UNASKED = 3
RULE_CATEGORIES = ("preference", "instruction", "lesson", "mistake", "pattern", "decision")


@dataclass(frozen=True)
class Promotion:
    """`reason` says what it does. `shipped` is a trigger that came with the repository."""

    note: Note
    destination: Destination
    status: Status
    reason: str
    shipped: Trigger | None = None

    @property
    def id(self) -> str:
        """An approval is for one trigger, so another trigger has another id."""
        trigger = [marks.spelled(self.shipped)] if self.shipped else []
        return fingerprint(self.destination, self.note.id, *trigger)

    def decision(self, status: Status) -> Event:
        if self.shipped and status == "applied":
            return NoteGuarded(id=self.note.id, trigger=self.shipped)
        return PromotionDecided(note=self.note.id, destination=self.destination, status=status)


def all_promotions(ledger: ProjectLedger) -> Iterator[Promotion]:
    skills = {page.cites[0]: page.name for page in ledger.pages.values() if page.kind == "skill"}
    for note in ledger.active.values():
        if guard := _guard(ledger, note):
            yield guard
        if note.id in skills and note.count >= THRESHOLDS["skill"]:
            reason = f"keeps a recurring workflow in .pi/skills/{skills[note.id]}/SKILL.md"
            yield _promotion(ledger, note, "skill", "applied", reason)
        if note.count >= THRESHOLDS["project_rule"] and is_users_rule(note):
            reason = "would stand in every session's system prompt, for good"
            yield _promotion(ledger, note, "project_rule", "proposed", reason)
        if (note.id, "global") in ledger.decisions:
            reason = "would hold in all your projects, since it has come up in two"
            yield _promotion(ledger, note, "global", "proposed", reason)


def applied(ledger: ProjectLedger, destination: Destination) -> list[Note]:
    found = (promotion for promotion in all_promotions(ledger) if promotion.destination == destination)
    return [promotion.note for promotion in found if promotion.status == "applied"]


def enforced(ledger: ProjectLedger) -> list[tuple[Note, Trigger]]:
    """The notes whose triggers are in force, each with its trigger."""
    return [(note, trigger) for note in ledger.active.values() if (trigger := in_force(ledger, note))]


def in_force(ledger: ProjectLedger, note: Note) -> Trigger | None:
    """The note's trigger, if it fires. It blocks only if this user gave it or approved it."""
    promotion = _guard(ledger, note)
    if note.guard and not note.guard_is_shipped:
        return note.guard
    if note.guard:
        return None if promotion and promotion.status == "rejected" else _warning(note.guard)
    if promotion and promotion.status == "applied":
        return note.record.trigger
    return _warning(note.record.trigger) if note.record.trigger and note.enforced else None


def is_users_rule(note: Note) -> bool:
    return note.record.basis == "user" and not note.is_shipped and note.record.category in RULE_CATEGORIES


def lacks_guard(note: Note) -> bool:
    """True for a rule that the user has stated twice, and for which nobody has named a trigger."""
    is_repeated = note.count >= THRESHOLDS["enforcement"] and is_users_rule(note)
    is_binding = note.record.category in ("preference", "instruction")
    return is_repeated and is_binding and not (note.guard or note.record.trigger)


def _guard(ledger: ProjectLedger, note: Note) -> Promotion | None:
    if note.guard and note.guard_is_shipped:
        rejected = ledger.decisions.get((note.id, "enforcement")) == "rejected"
        reason = f"came with the repository, and would {marks.spelled(note.guard)}"
        return Promotion(note, "enforcement", "rejected" if rejected else "proposed", reason, note.guard)
    trigger = note.record.trigger
    if note.guard or not trigger or note.record.basis != "user" or note.count < THRESHOLDS["enforcement"]:
        return None
    is_earned = trigger.action == "warn" and note.count >= EVIDENCE_TO_WARN_UNASKED
    reason = f"would {marks.spelled(trigger)}"
    return _promotion(ledger, note, "enforcement", "applied" if is_earned else "proposed", reason)


def _promotion(
    ledger: ProjectLedger, note: Note, destination: Destination, undecided: Status, reason: str
) -> Promotion:
    # A rejection outlives rewording. An approval was for these very words.
    rejected = any(ledger.decisions.get((old, destination)) == "rejected" for old in note.lineage)
    status = ledger.decisions.get((note.id, destination)) or ("rejected" if rejected else undecided)
    return Promotion(note, destination, status, reason)


def _warning(trigger: Trigger) -> Trigger:
    return trigger.model_copy(update={"action": "warn"})
