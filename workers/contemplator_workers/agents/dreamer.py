"""The dreamer's first job: sessions' observations in, the project's notes out."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from contemplator.core.intake import memories
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.project import evidence, lookup, marks, notes, promotions
from contemplator.core.project.evidence import Piece
from contemplator.core.project.ledger import ProjectLedger
from contemplator.core.project.notes import Note
from contemplator.core.text import tokens
from contemplator.core.text.lines import clip_tokens, fitting
from contemplator.core.text.times import stamp
from contemplator_events.errors import BadInput, UnreadableEvent
from contemplator_events.types.project import DreamRecorded, NoteRecord, Reinforcement, Trigger
from contemplator_workers.agents.agent import Agent, Refused, WindowedInput
from contemplator_workers.agents.dreamer_tools import ProposedNote, ProposedTrigger, RecordNotes

MAX_OBSERVED_TOKENS = 12_000
MAX_KNOWN_TOKENS = 3000
MAX_REMOVED_TOKENS = 400
MAX_LINE_TOKENS = 300
MAX_NOTES = 100
LIKE_A_FORGOTTEN_NOTE = 0.7  # the share of their words in common


@dataclass(frozen=True)
class ProjectInput(WindowedInput):
    """Like `AgentInput`, for a project. `sessions` opens one of its sessions' ledgers."""

    ledger: ProjectLedger
    window: int
    now: int
    sessions: Callable[[str], AbstractContextManager[Ledger]]


def fitting_by_id(lines: Iterable[tuple[str, str]], max_tokens: int) -> dict[str, str]:
    """As many of the lines, by id, as there are tokens for."""
    by_id = dict(lines)
    return dict(zip(by_id, fitting(by_id.values(), max_tokens, MAX_LINE_TOKENS), strict=False))


class Dreamer(Agent):
    """Reads what the project's sessions observed, and stores, reinforces or merges its notes."""

    role = "dreamer"

    def __init__(self, given: ProjectInput) -> None:
        ledger, mode = given.ledger, given.ledger.settings.note_mode
        super().__init__(given, mode=mode)
        self.offer(RecordNotes, self.record_notes)
        self._categories = [
            name for name in notes.DECAY_DAYS if (name in notes.CHAT_CATEGORIES) == (mode == "chat")
        ]
        self._pieces: dict[str, Piece] = {}
        self._record = self._read(given)
        self.inputs = tuple(piece.reference for piece in self._pieces.values())
        self.done = not self._pieces
        observed = "\n".join(self._lines)

        active = sorted(ledger.own_notes(), key=lambda note: note.score(given.now), reverse=True)
        near = [
            active[number] for number in lookup.rank([note.record.text for note in active], observed, None)
        ]
        enforcing = {note.id for note in promotions.applied(ledger, "enforcement")}
        self._protected = {note.id for note in active if ledger.is_protected(note) or note.id in enforcing}
        listed = {
            note.id: f"{note.line()} (protected)" if note.id in self._protected else note.line()
            for note in (*near, *active)
        }
        known = fitting_by_id(listed.items(), given.share(8, MAX_KNOWN_TOKENS))
        self._known = {note_id: ledger.notes[note_id] for note_id in known}
        gone = (note for note in reversed(ledger.notes.values()) if note.state == "forgotten")
        removed = fitting_by_id(
            ((note.id, f"- {note.record.text}") for note in gone), given.share(30, MAX_REMOVED_TOKENS)
        )
        shipped = [note.record.text for note in ledger.active.values() if note.is_shipped]
        alike = (f"- {shipped[number]}" for number in lookup.rank(shipped, observed, None))
        sections = {
            "Known notes": known.values() or ["(none)"],
            "In the repository's files": fitting(alike, given.share(16, MAX_KNOWN_TOKENS), MAX_LINE_TOKENS),
            "Removed by the user": removed.values(),
        }
        self.opening = [
            "\n\n".join("\n".join([f"{title}:", *lines]) for title, lines in sections.items() if lines)
        ]
        self.closing = [f"New observations:\n{observed}"]
        self._forgotten = ledger.forgotten_texts()
        self._notes: list[NoteRecord] = []
        self._reinforced: list[Reinforcement] = []

    def record_notes(self, call: RecordNotes) -> str:
        if call.notes is None:
            raise Refused("The argument `notes` is missing. It is a list, which may be empty.")
        candidates, faults = call.notes[:MAX_NOTES], []
        for number, candidate in enumerate(candidates, 1):
            try:
                self._take(candidate)
            except (Refused, BadInput) as fault:
                faults.append(f"note {number}: {fault}")
        if faults and len(faults) == len(candidates):
            raise Refused(f"Nothing was stored: {'; '.join(faults[:5])}. Mend them, or pass an empty list.")
        self.done = True
        return "Stored."

    def results(self) -> list[DreamRecorded]:
        return [
            self._record.model_copy(
                update={"notes": tuple(self._notes), "reinforced": tuple(self._reinforced)}
            )
        ]

    def _read(self, given: ProjectInput) -> DreamRecorded:
        """Takes the latest sessions that have something to read, each from its watermark on."""
        ledger, examined = given.ledger, []
        watermarks: dict[str, int] = {}
        max_tokens = min(
            given.share(4, MAX_OBSERVED_TOKENS),
            ledger.work.health[self.role].max_input_tokens or MAX_OBSERVED_TOKENS,
        )
        self._lines: list[str] = []
        waiting = [session for session in reversed(ledger.offered) if session in ledger.pending]
        for session in waiting[: 10 * ledger.settings.dream_max_sessions]:
            if len(watermarks) == ledger.settings.dream_max_sessions or self.size >= max_tokens:
                break
            try:
                with given.sessions(session) as session_ledger:
                    pieces = evidence.unread(
                        session, session_ledger, ledger.watermarks.get(session, 0), ledger.forgotten
                    )
                    end = session_ledger.position
            except UnreadableEvent:
                pieces = []
            if evidence.is_trivial(pieces):
                examined.append(session)  # its watermark stays, since it may yet grow
            elif stop := self._take_pieces(pieces, max_tokens):
                watermarks[session] = stop
            else:
                watermarks[session] = end
                examined.append(session)
        return DreamRecorded(
            at=given.now, position=ledger.position, watermarks=watermarks, examined=tuple(examined)
        )

    def _take_pieces(self, pieces: list[Piece], max_tokens: int) -> int | None:
        """Returns the position to go on from, if they do not all fit. One event's memories stay together."""
        self._lines.append(f"Session of {stamp(pieces[0].line.memory.at)[:10]}:")
        position = None
        for piece in pieces:
            if position and self.size >= max_tokens and piece.line.position != position:
                return position
            position = piece.line.position
            if piece.line.id not in self._pieces and (self.size < max_tokens * 3 // 2 or piece.is_standing):
                self._pieces[piece.line.id] = piece
                self._lines.append(
                    clip_tokens(f"[{piece.line.id}] {piece.basis}: {piece.line.memory.text}", MAX_LINE_TOKENS)
                )
                self.size += tokens.count(self._lines[-1])
        return None

    def _take(self, candidate: ProposedNote) -> None:
        cited, named = candidate.evidence, candidate.notes
        action, text = candidate.action or "store", candidate.text
        if action == "skip" and not named:
            return
        if not cited or not all(name in self._pieces for name in cited):
            raise Refused("its evidence must be ids of the new observations")
        if not all(name in self._known for name in named):
            raise Refused("its `notes` must be ids of known notes")
        pieces, targets = [self._pieces[name] for name in cited], [self._known[name] for name in named]
        if action == "skip":
            self._reinforced += filter(None, (self._reinforcement(note, pieces) for note in targets))
            return
        targets = targets if action in ("update", "merge") else []
        category: Any = candidate.category or (targets[0].record.category if targets else "")
        basis = memories.weakest(
            [*(piece.basis for piece in pieces), *(note.record.basis for note in targets)]
        )
        if category not in self._categories:
            raise Refused(f"its category must be one of {', '.join(self._categories)}")
        if category in notes.ONLY_FROM_THE_USER and basis != "user":
            raise Refused(f"a {category} may rest only on what the user said")
        if any(
            note.id in self._protected or (note.record.basis == "user" and basis != "user")
            for note in targets
        ):
            raise Refused(
                "it would rewrite a protected note, or a note of the user's without the user's word"
            )
        if any(notes.likeness(text, gone) >= LIKE_A_FORGOTTEN_NOTE for gone in self._forgotten):
            return
        trigger = _trigger(candidate.trigger) if candidate.trigger and basis == "user" else None
        fields: dict[str, Any] = _evidence(pieces) | {
            "replaces": tuple(note.id for note in targets),
            "basis": basis,
            "trigger": trigger,
        }
        self._notes.append(notes.record(category, text, fields.pop("at"), "dreamer", **fields))

    def _reinforcement(self, note: Note, pieces: list[Piece]) -> Reinforcement | None:
        """Only what the user said reinforces a user's note, or a tool's output could make it a rule."""
        counted = [piece for piece in pieces if piece.basis == "user" or note.record.basis != "user"]
        return Reinforcement(note=note.id, **_evidence(counted)) if counted else None


def _evidence(pieces: list[Piece]) -> dict[str, Any]:
    return {
        "at": max(piece.line.memory.at for piece in pieces),
        "evidence": tuple(piece.reference for piece in pieces),
        "origins": tuple(dict.fromkeys(piece.origin for piece in pieces)),
    }


def _trigger(proposed: ProposedTrigger) -> Trigger | None:
    """The trigger, or None if it is not valid. Its note is stored either way."""
    try:
        trigger = Trigger.model_validate({name: value for name, value in proposed if value})
    except ValidationError:
        return None
    return None if marks.fault(trigger) else trigger
