"""A log of each format still opens, whole. See `tests/golden/make_log.py`."""

import pytest

import contemplator
from tests.golden.expected import cli_json, json_lines, keys, stored_memories
from tests.golden.make_log import current_versions, versions_in
from tests.promises import stored

LOGS = sorted(stored.GOLDEN.glob("format-*.jsonl"))
FIRST = stored.GOLDEN / "format-1.jsonl"  # its expected file has a shape of its own
FIRST_PROJECT = {"id": "d305c014508a5c9a"}


@pytest.fixture
def empty(monkeypatch, redis_server):
    stored.use_an_empty_store(monkeypatch, redis_server)
    with contemplator.connect() as client:
        yield client


def expected_of(log):
    return stored.read_json(log.with_suffix(".expected.json"))


def test_each_event_type_is_in_a_golden_log_at_its_current_version():
    assert current_versions() - set().union(*map(versions_in, LOGS)) == set(), "run `make golden`"


@pytest.mark.parametrize("log", LOGS, ids=lambda log: log.stem)
def test_a_golden_log_opens_whole(log, empty, tmp_path):
    expected, project = expected_of(log), empty.project(tmp_path)
    stored.import_for(project, log, expected.get("project", FIRST_PROJECT), tmp_path)
    if log == FIRST:
        check_the_first(empty.session("golden"), project, expected)
        return
    for old in expected["sessions"].values():
        stored.check_ids(empty.session(old["id"]), old)
        stored.check_compactions(old, log, "--session", old["id"])
    stored.check_notes(project, expected["project"])
    assert keys(log) == expected["keys"]


def check_the_first(session, project, expected):
    digest_lines = {line.get("digest") for line in json_lines(FIRST.read_text("utf-8"))}
    assert [[memory.id, memory.state, memory.text] for memory in session.memories() if not memory.digest] == [
        row for row in expected["memories"] if row[0] not in digest_lines
    ]
    assert all(session.recall(id).sources for id, _, _ in expected["memories"])
    assert [[probe.id, probe.state] for probe in session.probes()] == expected["probes"]
    assert sorted([note.id, note.kind, note.text] for note in project.notes()) == expected["notes"]
    assert [check["outcome"] for check in cli_json("replay", FIRST, "--verify")["compactions"]] == [
        "verified"
    ]


def test_the_latest_logs_requests_are_rebuilt_exactly_unless_their_prompt_has_changed():
    """For the last run of each agent. The first log's session is redacted, so the first release's stands in."""
    log = max(LOGS, key=lambda log: int(log.stem.removeprefix("format-")))
    session = "golden"
    if log == FIRST:
        log = stored.GOLDEN / "release-1/export.jsonl"
        session = stored.read_json(log.with_name("expected.json"))["sessions"]["main"]["id"]
    lines = json_lines(log.read_text("utf-8"))
    start = next(number for number, line in enumerate(lines) if line.get("stream") == f"session:{session}")
    events = lines[start + 1 : start + 1 + lines[start]["events"]]
    roles = {event["run"]: event["role"] for event in events if event["type"] == "job_started"}
    made = {}
    for event in events:
        results = [event] if event["type"] == "probe_raised" else list(stored_memories(event))
        if results and event.get("run") and event.get("kind") != "review":
            made[roles[event["run"]]] = results[0]["id"]
    assert made.keys() == {"observer", "summarizer", "contemplator", "reviewer"}
    for role, id in made.items():
        run = cli_json("why", log, id, "--session", session)["origin"]["run"]
        assert run["role"] == role
        assert run["calls"]
        assert all(call["request"] for call in run["calls"])
        if not run["doubt"].startswith(f"the run used prompt version {run['prompt']}"):
            assert all(call["exact"] for call in run["calls"]), run["doubt"]
