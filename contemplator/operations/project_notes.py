"""Takes a deleted session out of a project: its handoff, the notes that it gave, and all that repeats their words."""

import json
from functools import partial
from typing import Any

from contemplator.core.project.ledger import ProjectLedger, apply
from contemplator.core.project.notes import key_of
from contemplator.operations.rewrite import rewrite
from contemplator.storage.projector import fold
from contemplator_events.erasure import REDACTED
from contemplator_events.redis.log import Log
from contemplator_events.types.project import NoteForgotten


def erase_notes(log: Log, stream: str, session_id: str) -> bool:
    """A note that other sessions also bear out stays. False if the project has nothing of the session."""
    ledger = ProjectLedger()
    fold(ledger, apply, log.whole(stream).events, stream)
    if session_id not in ledger.watermarks and session_id not in ledger.handoffs:
        return False

    def is_its(reference: str) -> bool:
        return reference.rpartition("/")[0] == session_id

    notes = [
        note
        for note in ledger.notes.values()
        if note.record.by == "dreamer" and all(map(is_its, note.evidence))
    ]
    doomed = {note.id for note in notes}
    for page in ledger.all_pages.values():  # a scene comes before the doctrine that cites it
        if page.by == "dreamer" and doomed.intersection(page.cites):
            doomed.add(page.id)
    runs = (
        run for run in ledger.work.runs.values() if any(is_its(i) or i in doomed for i in run.started.inputs)
    )
    doomed.update(call.started.call for run in runs for call in run.calls)
    standing = (note for note in notes if note.state == "active")
    log.append(
        stream,
        [NoteForgotten(id=note.id, digest=key_of(note.record.text)) for note in standing],
    )
    rewrite(log, stream, partial(_blanked, session_id, doomed))
    return True


def _blanked(session_id: str, doomed: set[str], data: bytes) -> bytes:
    event: dict[str, Any] = json.loads(data)
    if event["type"] == "handoff_recorded" and event["session"] == session_id:
        event = {name: event[name] for name in ("type", "v", "session")} | {"at": 0, "corrections": []}
    if event["type"] == "note_guarded" and event["id"] in doomed:
        event.pop("trigger", None)
    if event.get("call") in doomed:
        event.pop("reply", None)
        event.pop("added", None)
    linked = [event["note"]] if event["type"] == "note_stored" else []  # copied from another project
    for record in (*event.get("notes", ()), *event.get("pages", ()), *linked):
        if record["id"] in doomed:
            record["text"] = f"{REDACTED} {record['id']}"  # the id keeps them apart
            record.pop("trigger", None)
            record.pop("title", None)
            if record.get("kind") in ("scene", "skill"):
                record["name"] = record["id"]
    changed = event != json.loads(data)
    return json.dumps(event, ensure_ascii=False, separators=(",", ":")).encode() if changed else data
