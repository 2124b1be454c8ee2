"""Joins two projects by hand."""

from contemplator import clock
from contemplator.engine.project import ProjectStream
from contemplator_events.errors import BadInput
from contemplator_events.types import project as ev
from contemplator_events.types.records import Event


def link(project: ProjectStream, into: ProjectStream) -> int:
    """From now on `project` is `into`, which gets its notes, the user's pages and its sessions.

    Returns the number of notes that were new to it. The dreamer's pages are written anew by the next dream.
    """
    if project.id == into.id:
        raise BadInput(f"both are the project {project.id} already")
    project.sync_files()
    with into.read() as theirs:
        held, pages, offered = set(theirs.active), set(theirs.pages), set(theirs.offered)
    with project.read() as ours:
        moving = [note for words, note in ours.active.items() if words not in held and not note.is_shipped]
        sessions = [name for name in ours.offered if name not in offered]
        events: list[Event] = [ev.SessionOffered(session=name, at=clock.now()) for name in sessions]
        events += ours.handoffs.values()
        written = (page for key, page in ours.pages.items() if page.is_user_written and key not in pages)
        events += [ev.PageEdited(page=page.model_copy(update={"cites": ()})) for page in written]
        for note in moving:
            gathered = {
                "evidence": tuple(note.evidence),
                "origins": tuple(sorted(note.origins)),
                "replaces": (),
            }
            events.append(ev.NoteStored(note=note.record.model_copy(update=gathered)))
        decisions, watermarks = dict(ours.decisions), dict(ours.watermarks)
    with into.read():
        into.append(*events)
    with into.read() as theirs:
        arrived = {note.id: note for note in moving if note.id in theirs.notes}
        # What has been dreamt already is not paid for again.
        events = [
            ev.DreamRecorded(
                at=clock.now(), position=theirs.dreamt, watermarks=watermarks | theirs.watermarks
            )
        ]
        for note in arrived.values():
            events.append(ev.NoteMarked(id=note.id, pinned=note.pinned, enforced=note.enforced))
            if note.guard:
                events.append(
                    ev.NoteGuarded(
                        id=note.id, trigger=note.guard, by="repository" if note.guard_is_shipped else "user"
                    )
                )
        events += [
            ev.PromotionDecided.model_validate({"note": name, "destination": destination, "status": status})
            for (name, destination), status in decisions.items()
            if name in arrived
        ]
        into.append(*events)
    project.identities.link(project.id, into.id)
    return len(arrived)
