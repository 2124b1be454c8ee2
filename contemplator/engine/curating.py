"""Changing a project's notes on request: storing, pinning, guarding, adopting, approving and forgetting."""

from typing import Any, get_args

from contemplator import clock
from contemplator.core.project import guards, lookup, marks, notes, promotions
from contemplator.core.project.lookup import Note
from contemplator.core.project.notes import Note as NoteState
from contemplator.core.render.recall import bare_id
from contemplator.core.text.lines import shorten
from contemplator.engine.identity import PERSON
from contemplator.engine.project import ProjectStream
from contemplator_events.errors import BadInput, NotFound
from contemplator_events.ids import fingerprint, random_id
from contemplator_events.types import project as ev


def remember(
    project: ProjectStream,
    text: str,
    category: str | None = None,
    pinned: bool = False,
    *,
    trigger: ev.Trigger | None = None,
    everywhere: bool = False,
    by_agent: bool = False,
) -> Note:
    """Store a note. The text may start with its category and end in marks, as its line in a topic file would.

    A `trigger` is in force at once. A note for `everywhere` goes to the user's own memory, and to no file.
    One that is stored `by_agent` is labelled as the agent's, and is never a rule.
    """
    project.check_on()
    text, given = marks.split(text)
    pinned, trigger = pinned or given.pinned, trigger or given.trigger
    if by_agent and (pinned or trigger or everywhere):
        raise BadInput("only the user can pin a note, guard it, or keep it for every project")
    if trigger and (cause := marks.fault(trigger)):
        raise BadInput(f"the trigger cannot be used: {cause}")
    if everywhere:
        if trigger:
            raise BadInput("a guard belongs to one project, and cannot be global")
        return remember(_personal(project), text, category, pinned)
    record = _record(project, text, category, by_agent)
    project.sync_files()
    with project.read() as ledger:
        if by_agent and notes.wording(record.text) in map(notes.wording, ledger.forgotten_texts()):
            raise BadInput("the user has removed this note")
        known = ledger.active.get(notes.wording(record.text))
        if not (by_agent and known and not known.is_shipped):  # the agent's word is no evidence
            project.append(ev.NoteStored(note=record))
    with project.read() as ledger:
        note = ledger.active[notes.wording(record.text)]
        if pinned:
            project.append(ev.NoteMarked(id=note.id, pinned=True, enforced=note.enforced))
        if trigger:
            project.append(ev.NoteGuarded(id=note.id, trigger=trigger))
    return _changed(project, note)


def pin(project: ProjectStream, id: str, pinned: bool = True) -> Note:
    """Keep the dreamer from rewriting a note, or let it again."""
    note = _active(project, id)
    project.append(ev.NoteMarked(id=note.id, pinned=pinned, enforced=note.enforced))
    return _changed(project, note)


def guard(project: ProjectStream, id: str, trigger: ev.Trigger | None) -> Note:
    """Give a note a trigger, in force at once; or, with None, take its trigger away."""
    note = _active(project, id)
    project.append(ev.NoteGuarded(id=note.id, trigger=trigger))
    if note.enforced and not trigger:
        project.append(ev.NoteMarked(id=note.id, pinned=note.pinned, enforced=False))
    return _changed(project, note)


def adopt(project: ProjectStream, id: str) -> Note:
    """Make a note that came with the repository the user's own word, with its guard."""
    note = _active(project, id)
    with project.read() as ledger:
        trigger = guards.marks_of(ledger, note).trigger
    if not note.is_shipped:
        raise BadInput(f"the note {note.id} did not come with the repository")
    return remember(project, note.record.text, note.record.category, trigger=trigger)


def forget(project: ProjectStream, id: str) -> None:
    """Take back a note or a page, of the project or of the user's own. It can still be recalled by its id."""
    project.check_on()
    project.sync_files()
    with project.read() as ledger:
        if is_ours := bare_id(id) in ledger.notes or bare_id(id) in ledger.all_pages:
            project.append(ev.NoteForgotten(id=bare_id(id)))
    if is_ours:
        project.sync_files(changed_here=True)
    elif personal := project.personal():
        forget(personal, id)
    else:
        raise NotFound(f"this project has no note {shorten(id, 60)!r}")


def decide(project: ProjectStream, promotion_id: str, status: ev.Status) -> None:
    project.check_on()
    project.sync_files()
    with project.read() as ledger:
        found = next(
            (item for item in promotions.all_promotions(ledger) if item.id == bare_id(promotion_id)), None
        )
    if not found:
        raise NotFound(f"this project has no promotion {shorten(promotion_id, 60)!r}")
    if found.destination == "global" and status == "applied":
        remember(_personal(project), found.note.record.text, found.note.record.category)
    project.append(found.decision(status))
    project.sync_files(changed_here=not found.shipped and found.destination != "global")


def forget_evidence(project: ProjectStream, session: str, memory_id: str, retracted: set[str]) -> None:
    """Forget a session's memory, and the dreamer's notes on it that have only `retracted` evidence left."""
    project.append(ev.NoteForgotten(id=memory_id))  # first, since a dream or a handoff may be under way
    gone = {f"{session}/{name}" for name in retracted}
    with project.read() as ledger:
        dreamt = (
            note
            for note in ledger.active.values()
            if note.record.by == "dreamer"
            and (f"{session}/{memory_id}" in note.evidence or memory_id in note.origins)
        )
        events = [
            ev.NoteForgotten(id=note.id)
            for note in dreamt
            if gone.issuperset(note.evidence) or (note.origins and note.origins <= retracted)
        ]
        project.append(*events)
    if events:
        project.sync_files(changed_here=True)


def _personal(project: ProjectStream) -> ProjectStream:
    if not (personal := project.personal()):
        raise BadInput("global memory is turned off by the setting global_memory, or has no data folder")
    return personal


def _record(project: ProjectStream, text: str, category: str | None, by_agent: bool) -> ev.NoteRecord:
    named, _, rest = text.strip().partition("] ")
    if category is None and named[:1] == "[" and named[1:].lower() in get_args(ev.Category):
        category, text = named[1:].lower(), rest
    is_chat = project.backend.settings.note_mode == "chat"
    users, agents = ("instruction", "episode") if is_chat else ("preference", "lesson")
    chosen: Any = category or (agents if by_agent else users)
    if chosen not in get_args(ev.Category):
        raise BadInput(f"there is no category {chosen!r}: choose from {', '.join(get_args(ev.Category))}")
    if by_agent and chosen in notes.ONLY_FROM_THE_USER:
        raise BadInput(f"only the user can state a {chosen}: choose another category, such as {agents}")
    if by_agent:
        record = notes.record(chosen, text, clock.now(), "agent", basis="agent")
    else:
        record = notes.record(chosen, text, clock.now(), "user", origins=(random_id(),))
    if project.id.startswith(PERSON):  # or it would share its id with a project's note in the same words
        record = record.model_copy(update={"id": fingerprint(PERSON, record.id)})
    return record.model_copy(update={"text": project.backend.log.eraser().text(record.text)})


def _active(project: ProjectStream, id: str) -> NoteState:
    project.check_on()
    project.sync_files()
    with project.read() as ledger:
        note = ledger.notes.get(bare_id(id))
    if not note or note.state != "active" or not project.view().shows(note):
        raise NotFound(f"this project has no active note {shorten(id, 60)!r}")
    return note


def _changed(project: ProjectStream, note: NoteState) -> Note:
    project.sync_files(changed_here=True)
    with project.read() as ledger:
        return lookup.describe(ledger, note, clock.now())
