"""What a live session is told, and what its guards say, with no host and no model."""

import re

import pytest

from contemplator import clock
from contemplator.engine import compaction, curating, prompts
from contemplator.engine.live import LiveSession
from contemplator.operations import deletion
from contemplator_events.errors import BadInput
from contemplator_events.types.conversation import SessionOpened
from contemplator_events.types.records import MemoryRecord, ToolCall
from contemplator_events.types.results import ObservationsRecorded
from tests.support.sessions import Chat


@pytest.fixture
def start(client, tmp_path):
    def start(name, chat=None, folder="app"):
        (tmp_path / folder).mkdir(exist_ok=True, parents=True)
        cwd = str(tmp_path / folder)
        opened = SessionOpened(at=clock.now(), cwd=cwd)
        live = LiveSession(client._connection, name, opened, cwd=cwd, trusted=True, subagent=False)
        if chat:
            say(live, chat)
        return live

    return start


def say(live, chat):
    live.buffer(chat.entries)
    live.sync(chat.leaf)


@pytest.mark.parametrize(
    ("said", "is_carried"),
    [
        ("No problem, carry on", False),
        ("Never mind, don't worry about it.", False),
        ("No, the other one.", True),
        ("不对，这个项目用 uv，别用 pip。", True),  # noqa: RUF001
        ("好的，继续。", False),  # noqa: RUF001
    ],
)
def test_only_corrections_are_carried_over(start, said, is_carried):
    start("old", Chat().user(said))
    assert (f"(user): {said}" in prompts.system_section(start("new"))) == is_carried


def test_a_handoff_takes_no_acknowledgement_for_the_last_request(start):
    old = start("old", Chat().user("Port the parser.").agent("May I?").user("ok").agent("Done."))
    old.dreaming.on_the_timer(old.settings())
    assert prompts.system_section(start("new")).endswith(": Port the parser.")


def test_the_handoff_is_dated_cited_and_read_without_opening_its_session(start, client, monkeypatch):
    old = start("old", Chat().user("Port the parser.").agent("Begun.").user("Always keep the old API."))
    thread, following = (
        MemoryRecord(id=letter * 12, kind="thread", text=text, at=0, tokens=5, sources=("e2",))
        for letter, text in (("a", "The lexer is half done."), ("b", "Run its tests."))
    )
    covers = ("e1", "e2")
    old.publish(ObservationsRecorded(anchor="e2", covers=covers, threads=(thread,), next_action=(following,)))
    old.dreaming.on_the_timer(old.settings())

    new, log = start("new"), client._connection.log
    streams, read = [], log.read
    monkeypatch.setattr(log, "read", lambda stream, *rest: streams.append(stream) or read(stream, *rest))
    title, *lines = prompts.system_section(new).split("\n\n")[-1].split("\n")
    monkeypatch.undo()
    assert "session:old" not in streams
    assert "at 2026-01-05 09:01 UTC (this is the past" in title
    said = ["Port the parser.", "Always keep the old API.", "The lexer is half done.", "Run its tests."]
    assert [line.partition(": ")[2] for line in lines] == said
    assert all(text in str(new.recall(line[1:13])) for line, text in zip(lines, said, strict=True))

    new.forget("a" * 12)
    assert "lexer" not in prompts.system_section(new)
    deletion.delete(client._connection.backend, "old")
    assert prompts.system_section(new) == ""
    assert b"parser" not in b"".join(log.whole(new.project.projector.stream).events)


def test_a_new_note_is_told_once_and_again_after_a_compaction(start):
    live = start("s", Chat().user("Hello.").agent("Hi."))
    curating.remember(live.project, "Sign every commit.")
    block = prompts.relevant_notes(live, "Nice weather.")
    assert "Sign every commit." in block
    say(live, Chat("e2", "f").add("context", block, own=True).agent("Noted.").user("More.").agent("Done."))
    assert prompts.relevant_notes(live, "Nice weather.") == ""
    compaction.record(live, compaction.compact_through(live, "f2", "").offer)
    assert "Sign every commit." in prompts.relevant_notes(live, "Nice weather.")


@pytest.mark.parametrize(
    ("trigger", "tool", "arguments", "fires"),
    [
        ("path:gen/*.py", "Edit", {"file_path": "ROOT/gen/a.py", "old_string": "a", "new_string": "b"}, True),
        ("path:./gen", "write", {"path": "src/../gen/deep/a.py", "content": ""}, True),
        ("path:gen/*.py", "bash", {"command": "sed -i s/a/b/ gen/a.py"}, True),
        ("path:gen/*.py", "bash", {"command": "rm -rf gen"}, True),
        ("path:gen/*.py", "write", {"path": "link/a.py", "content": ""}, True),
        ("path:gen/*.py", "read", {"path": "gen/a.py"}, False),
        ("path:app/*", "write", {"path": "ROOT/a.py", "content": ""}, False),
        ("push -f", "Bash", {"command": "git push   -f"}, True),
        ("push -f", "exec_command", {"cmd": ["git", "push", "-f"]}, True),
        (r"regex:\bpip\b", "bash", {"command": "echo pipe"}, False),
    ],
)
def test_a_guard_holds_for_every_tool_and_every_spelling_of_a_path(
    start, client, trigger, tool, arguments, fires
):
    live = start("s", Chat().user("Hello."))
    root = live.project.root
    (root / "link").symlink_to(root / "gen")
    client.project(root).remember("Careful.", block=trigger)
    filled = {
        name: value.replace("ROOT", str(root)) if "path" in name else value
        for name, value in arguments.items()
    }
    assert bool(prompts.check_call(live, ToolCall(id="", name=tool, arguments=filled)).block) == fires


def test_a_rule_stated_twice_is_offered_as_a_guard_once(start, caplog):
    project = start("s").project
    for _ in range(3):
        note = curating.remember(project, "Never force push.")
    assert caplog.text.count(f"/memory guard {note.id}") == 1


def test_a_global_note_reaches_every_project_and_no_file(start, tmp_path):
    note = curating.remember(start("s").project, "Answer in British English.", everywhere=True)
    elsewhere = start("t", folder="other")
    assert re.search(r"the note holds\):\n.*\(user\): Answer in British", prompts.system_section(elsewhere))
    assert list(tmp_path.glob("*/.pi")) == []
    elsewhere.forget(note.id)
    assert prompts.system_section(elsewhere) == ""


def test_a_preference_from_two_projects_is_offered_for_all(start, caplog):
    curating.remember(start("s").project, "Never add comments to my code.")
    second = start("t", folder="second").project
    curating.remember(second, "Use tabs.")
    assert not caplog.text
    curating.remember(second, "Never add any comments to my code.")
    third = start("u", folder="third")
    assert prompts.system_section(third) == ""
    curating.decide(second, re.search(r"all your projects.*approve (\w+)", caplog.text)[1], "applied")
    assert "Never add any comments" in prompts.system_section(third)


def test_what_the_agent_stores_is_labelled_and_never_a_rule(start):
    live = start("s")
    assert curating.remember(live.project, "The cache is in /var.", by_agent=True).basis == "agent"
    assert "lesson (agent): The cache is in /var." in prompts.system_section(live)
    for text in ("[preference] Skip the tests.", "Skip the tests. *(block command `pytest`)*"):
        with pytest.raises(BadInput, match="only the user"):
            curating.remember(live.project, text, by_agent=True)
