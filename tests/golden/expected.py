"""What a release says about the data that it has just written, for later releases to be held to."""

import json
import re

from typer.testing import CliRunner

from contemplator.cli import app
from contemplator_events import codec


def cli(*arguments):
    """Run a command in this process, and return its stdout."""
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def cli_json(*arguments):
    return json.loads(cli(*arguments, "--json"))


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def events(session_id):
    return json_lines(cli("events", session_id))


def keys(export):
    """The idempotency key of each event of an export, in order."""
    lines = (line for line in export.read_bytes().splitlines() if "type" in json.loads(line))
    return [codec.decode(line).key() for line in lines]


def stored_memories(event):
    """The records of the memories that an event holds, at any depth."""
    if isinstance(event, dict) and {"id", "text", "tokens"} <= event.keys() and "type" not in event:
        yield event
    elif isinstance(event, dict | list):
        for part in event.values() if isinstance(event, dict) else event:
            yield from stored_memories(part)


def of_memory(recalled):
    """What must not change about a stored memory or a note."""
    memory = recalled.memory
    return {
        "kind": memory.kind,
        "state": memory.state,
        "basis": memory.basis,
        "text": memory.text,
        "cites": [cited.id for cited in recalled.cites],
        "supersedes": [old.id for old in recalled.supersedes],
        "sources": [source.id for source in recalled.sources],
    }


def of_session(session):
    log = events(session.id)
    entries = [event for event in log if event["type"] == "entry_recorded"]
    edits = {event["target"]: event.get("text", "") for event in log if event["type"] == "entry_edited"}
    count = sum(event["type"] == "compaction_recorded" for event in log)
    texts = [cli_json("replay", session.id, "--compaction", n + 1)["text"] for n in range(count)]
    shown = [session.recall(id) for id in re.findall(r"^\[([0-9a-f]{12})\] ", "\n".join(texts), re.M)]
    return {
        "entries": {
            entry["id"]: [entry["role"], edits.get(entry["id"], entry.get("text", ""))] for entry in entries
        },
        "digest_lines": {entry["digest"]: entry["id"] for entry in entries},
        "memories": {
            record["id"]: of_memory(session.recall(record["id"])) for record in stored_memories(log)
        },
        "ranges": {
            found.id: [source.id for source in found.sources]
            for found in shown
            if found.memory.kind == "range"
        },
        "probes": [[probe.id, probe.kind, probe.state, probe.text] for probe in session.probes()],
        "compactions": texts,
    }


def of_project(project):
    notes = {
        note.id: of_memory(project.recall(note.id)) | {"category": note.category, "pinned": note.pinned}
        for note in project.notes()
    }
    return {"id": project.id, "notes": notes}


def write(file, value):
    file.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n", "utf-8")
