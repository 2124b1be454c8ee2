"""Deleting a project or everything, and the text that a compaction stores."""

import json

import pytest

import contemplator
from contemplator.operations import deletion, redaction
from contemplator_events.types.conversation import CompactionRecorded
from tests.operations.test_redaction import SECRET, holding, stored
from tests.support.processes import command
from tests.support.sessions import Chat, pi_file, pi_message


def test_a_project_goes_with_its_sessions_and_then_everything_does(env, tmp_path):
    home = tmp_path / "home"
    with contemplator.connect() as client:
        for name in ("walrus", "heron"):
            (tmp_path / name).mkdir()
            said = [pi_message("a", None, "user", f"The {name} said this.")]
            client.ingest(pi_file(tmp_path / f"{name}.jsonl", said, id=name, cwd=str(tmp_path / name)))
            client.project(tmp_path / name).remember(f"The {name} noted that.")
        client.session("walrus").fork("calf")
        command("archive", "calf", env=env)

        refused = command("delete", "--project", env=env, cwd=tmp_path / "walrus", input="", check=False)
        assert "2 sessions and the memory of 1 project" in refused.stderr
        assert holding(home, "The walrus")

        report = json.loads(
            command("delete", "--project", tmp_path / "walrus", "-y", "--json", env=env).stdout
        )
        assert report["topic_folders"] == [str(tmp_path / "walrus/.pi/memory")]
        assert (client.sessions(), holding(home, "The walrus")) == (["heron"], [])
        assert [note.text for note in client.project(tmp_path / "heron").notes()] == ["The heron noted that."]

        command("delete", "--all", "--yes", env=env)
        assert (client.sessions(), holding(home, "The heron")) == ([], [])
        with pytest.raises(contemplator.BadInput, match="readmit"):
            client.ingest(tmp_path / "heron.jsonl")
        assert client.project(tmp_path / "heron").remember("A project may begin again.")


@pytest.mark.parametrize("arguments", [[], ["--all", "s"], ["--all", "--project"]])
def test_delete_needs_exactly_one_target(env, arguments):
    assert "name a SESSION" in command("delete", "--yes", *arguments, env=env, check=False).stderr


@pytest.mark.parametrize(
    "erase",
    [lambda backend: redaction.redact(backend, SECRET), lambda backend: deletion.delete(backend, "s")],
)
def test_the_text_of_a_compaction_is_erased_too(client, session, erase):
    session.publish(Chat().user(f"Use {SECRET} here.").entries)
    for compacted in (session, session.fork("fork")):
        fields = {"at": 0, "leaf": "e1", "position": 2, "cap": 1000, "renderer": 2, "sha256": ""}
        compacted._stream.publish([CompactionRecorded(text=compacted.render(), **fields)])
    assert stored(client).count(SECRET) >= 4
    erase(client._connection.backend)
    assert SECRET not in stored(client)
