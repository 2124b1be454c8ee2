"""Holds today's code to what a release recorded about its own data (see `tests/golden/expected.py`)."""

import json
import secrets

from tests.golden.expected import cli, cli_json, of_memory
from tests.support.processes import ROOT

GOLDEN = ROOT / "tests/golden"


def read_json(file):
    return json.loads(file.read_text("utf-8"))


def use_an_empty_store(monkeypatch, redis_server):
    """For this process and its children. No worker serves it, so nothing is added behind a test's back."""
    monkeypatch.setenv("CONTEMPLATOR_REDIS_URL", redis_server.url)
    monkeypatch.setenv("CONTEMPLATOR_KEY_PREFIX", secrets.token_hex(4))


def moved(data, old, project):
    """A project is known by a hash of its path. This gives the stored one to a test's own folder."""
    assert len(project.id) == len(old["id"])
    return data.replace(f"project:{old['id']}".encode(), f"project:{project.id}".encode())


def import_for(project, export, old, folder):
    (folder / "moved.jsonl").write_bytes(moved(export.read_bytes(), old, project))
    return cli_json("import", folder / "moved.jsonl")


def check_ids(session, old):
    def sources(id):
        return [source.id for source in session.recall(id).sources]

    for id, (role, text) in old["entries"].items():
        [passage] = session.recall(id).sources
        assert (passage.id, passage.role) == (id, role)
        assert text in passage.text
    # A digest line's text is derived, and so is whether it is active.
    assert [id for id, entry in old["digest_lines"].items() if entry not in sources(id)] == []
    assert {id: of_memory(session.recall(id)) for id in old["memories"]} == old["memories"]
    assert {id: sources(id) for id in old["ranges"]} == old["ranges"]
    assert [[probe.id, probe.kind, probe.state, probe.text] for probe in session.probes()] == old["probes"]


def check_compactions(old, *source):
    """`source` is what names the session to `replay`."""
    outcomes = [check["outcome"] for check in cli_json("replay", *source, "--verify")["compactions"]]
    assert outcomes == ["verified"] * len(old["compactions"])
    for number, text in enumerate(old["compactions"], 1):
        assert cli("replay", *source, "--compaction", number) == text.removesuffix("\n") + "\n"
        assert cli_json("replay", *source, "--compaction", number)["text"] == text


def check_notes(project, old):
    notes = {note.id: note for note in project.notes()}
    assert {
        id: of_memory(project.recall(id)) | {"category": note.category, "pinned": note.pinned}
        for id, note in notes.items()
    } == old["notes"]
