"""What a release wrote opens whole, and its manual's examples run. See `tests/golden/make_release.py`."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
from collections import Counter
from pathlib import Path

import pytest

import contemplator
from tests.golden.expected import cli, cli_json, events, json_lines, keys
from tests.golden.wire import bridge
from tests.promises import stored


class Release:
    def __init__(self, folder):
        self.folder, self.export = folder, folder / "export.jsonl"
        self.expected = stored.read_json(folder / "expected.json")
        self.sessions, self.project = self.expected["sessions"], self.expected["project"]
        self.examples = stored.read_json(folder / "examples.json")

    def pi_file(self, name):
        return self.folder / "pi" / f"{name}.jsonl"

    def pi_lines(self, name):
        return json_lines(self.pi_file(name).read_text("utf-8"))


@pytest.fixture(params=sorted(stored.GOLDEN.glob("release-*/")), ids=lambda folder: folder.name)
def release(request):
    return Release(request.param)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def data_folder(release, tmp_path, folder, client):
    """The embedded runtime, on the release's own files."""
    with tarfile.open(release.folder / "disk.tar.gz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            data = stored.moved(archive.extractfile(member).read(), release.project, client.project(folder))
            (tmp_path / member.name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / member.name).write_bytes(data)
    with contemplator.connect() as embedded:
        yield embedded


@pytest.fixture
def empty(monkeypatch, redis_server):
    stored.use_an_empty_store(monkeypatch, redis_server)
    with contemplator.connect() as client:
        yield client


def lines_lost(release, folder):
    """The lines of the release's memory files, stamps apart, that the folder's files lack."""
    old = release.folder / "memory"
    return [
        line
        for file in old.rglob("*.md")
        for line in file.read_text("utf-8").splitlines()
        if not line.startswith("<!--")
        and line not in (folder / ".pi/memory" / file.relative_to(old)).read_text("utf-8").splitlines()
    ]


def test_the_set_holds_what_could_break(release):
    main = release.sessions["main"]
    memories = main["memories"].values()
    assert {memory["kind"] for memory in memories} >= {"observation", "summary", "thread", "signal", "review"}
    states = {"active", "consumed", "superseded", "retracted", "closed", "on another branch"}
    assert {memory["state"] for memory in memories} >= states
    assert {note["kind"] for note in release.project["notes"].values()} >= {"note", "scene", "doctrine"}
    assert main["ranges"]
    assert main["probes"]
    assert len(main["compactions"]) >= 3
    given_to_pi = [line["summary"] for line in release.pi_lines("main") if line["type"] == "compaction"]
    assert given_to_pi == main["compactions"]


def test_a_data_folder_opens_whole(release, data_folder, folder):
    assert sorted(data_folder.sessions()) == sorted(old["id"] for old in release.sessions.values())
    for old in release.sessions.values():
        stored.check_ids(data_folder.session(old["id"]), old)
        stored.check_compactions(old, old["id"])
    stored.check_notes(data_folder.project(folder), release.project)
    assert lines_lost(release, folder) == []


def test_an_export_opens_whole(release, empty, folder, tmp_path):
    stored.import_for(empty.project(folder), release.export, release.project, tmp_path)
    for old in release.sessions.values():
        stored.check_ids(empty.session(old["id"]), old)
        stored.check_compactions(old, release.export, "--session", old["id"])
    stored.check_notes(empty.project(folder), release.project)


def test_a_project_keeps_its_id_and_an_event_its_key(release, client):
    assert client.project("/").id == release.expected["id_of_the_root_folder"]
    assert keys(release.export) == release.expected["keys"]


def test_why_names_the_compactions_that_held_a_memory(release):
    old = release.sessions["main"]

    def holders(id):
        return [number for number, text in enumerate(old["compactions"], 1) if f"\n[{id}] " in text]

    for kind in ("digest_lines", "memories", "ranges"):
        id = max(old[kind], key=lambda id: len(holders(id)))
        story = cli_json("why", release.export, id, "--session", old["id"])
        assert story["compactions"] == holders(id) != []
    assert f"at compaction {holders(id)[0]}" in cli("why", release.export, id, "--session", old["id"])


@pytest.mark.parametrize("name", ["main", "fork"])
def test_a_pi_file_alone_opens_whole(release, empty, name):
    stored.check_ids(empty.ingest(release.pi_file(name)), release.sessions[name])


def test_a_pi_file_on_top_of_its_data_folder_adds_nothing_twice(release, data_folder, folder):
    for name, old in release.sessions.items():
        header, *entries = release.pi_lines(name)
        before = events(old["id"])
        with bridge() as host:
            start = {"protocol": 1, "header": header, "cwd": str(folder)}
            last = host.ask("initialize", **start, file=str(release.pi_file(name)))["last"]
            assert last == entries[-1]["id"]
            host.ask("sync", leaf=last)
            host.ask("initialize", **start)
            host.ask("sync", entries=entries, leaf=last)
            if old["compactions"]:
                assert host.ask("command", name="view", text="visible")["text"] == old["compactions"][-1]
        assert host.updates
        assert [
            new for update in host.updates for key in ("mirror", "usage", "probes") for new in update[key]
        ] == []

        data_folder.ingest(release.pi_file(name))
        after = events(old["id"])
        assert after[: len(before)] == before
        added = Counter(event["type"] for event in after[len(before) :])
        assert added.keys() <= {"session_configured", "job_started", "job_finished", "job_failed"}, added


def test_topic_files_alone_lose_nothing(release, empty, folder):
    shutil.copytree(release.folder / "memory", folder / ".pi/memory")
    project = empty.project(folder)
    found = {(note.kind, note.category, note.text, note.pinned) for note in project.notes()}
    old = release.project["notes"].values()
    assert found == {(note["kind"], note["category"], note["text"], note["pinned"]) for note in old}
    project.remember("[lesson] One more, so that a file is written again.")
    assert lines_lost(release, folder) == []


def test_the_manuals_examples_run_unchanged(release, env, folder):
    shutil.copytree(release.folder / "examples", folder / "examples")
    env = env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"}

    def run(*command, **options):
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, encoding="utf-8", **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert all(release.examples.values())
    for block in release.examples["console"]:  # the render may change, but not the user's words in it
        printed = "".join(run("sh", "-c", command) for command in re.findall(r"^\$ (.*)", block, re.M))
        assert "check.py fails. Fix report.py. Do not edit sales.csv" in printed
    for code in release.examples["python"]:
        assert "Never touch prod." in run(sys.executable, "-c", code)
    for lines in release.examples["bridge"]:
        answers = [
            line for line in json_lines(run("contemplator", "bridge", input=lines)) if "method" not in line
        ]
        assert ["result" in answer for answer in answers] == [True] * len(json_lines(lines))
        assert "Never touch prod." in answers[-1]["result"]["text"]
