"""Real Pi with the extension: project memory and reminders."""

import json
import re
import threading
from itertools import pairwise
from pathlib import Path

import pytest

from contemplator.core.project import notes
from contemplator_events.types.project import NoteStored, Trigger
from tests.support.model_server import Reply, call, error
from tests.support.processes import ROOT, until
from tests.support.scripts import dream, in_turn, note, observe_each
from tests.workers.test_dreaming import RULE, use_uv


def first_request(desk, *arguments, prompt="Install the dependencies.", **env):
    before = len(desk.agent_requests())
    desk.run("-e", ROOT, *arguments, "-p", prompt, **env)
    return desk.agent_requests()[before]


@pytest.mark.parametrize("ending", ["a dream at quit", "no model", "kill"])
def test_a_correction_is_in_the_next_sessions_first_request_until_it_is_forgotten(desk, ending):
    desk.script(
        dreamer=dream(use_uv), **({} if ending == "a dream at quit" else {"observer": lambda _: error(429)})
    )
    desk.settings(**({"model": "none"} if ending == "no model" else {}))
    pi = desk.start()
    pi.prompt(RULE)
    pi.command("/om:status")
    pi.kill() if ending == "kill" else pi.quit()

    def recall_it(request):
        return call("recall", id=re.search(r"\[(\w{12})\] .*pip", request.texts[0])[1])

    desk.script(agent=in_turn(recall_it, Reply("Ok.")), dreamer=dream(use_uv))
    pi = desk.start()
    pi.prompt("Install the dependencies.")
    assert re.search(f"Source entry .*user:\n{RULE}", desk.agent_requests()[-1].last)
    found = desk.agent_requests()[-1].messages[-2]["tool_calls"][0]["function"]["arguments"]
    assert "left out from the next session" in pi.command(f"/om:forget {json.loads(found)['id']}")
    pi.command("/dream")
    pi.quit()
    assert "pip" not in first_request(desk).text.partition("<project_memory>")[2]


def test_each_request_repeats_the_one_before_up_to_the_transient_reminder(desk):
    reminders = [
        {"id": "a", "on": "turn:start", "content": "  EVERY_TURN "},
        {"id": "b", "on": "turn:start", "content": "EVERY_TURN"},
        {"id": "c", "on": "call:every", "content": "AFTER_CALL"},
        {"id": "d", "on": "tool:error", "content": "AFTER_ERROR"},
        {"id": "e", "on": "turn:start", "content": "TOO_LONG " * 100},
    ]
    desk.settings(reminders=reminders, reminderBudgetTokens=100)
    desk.script(agent=in_turn(call("bash", command="true"), call("bash", command="false"), Reply("Ok.")))
    desk.client.project(desk.project).remember("Run the tests with uv run pytest.")
    pi = desk.start()
    for number in range(10):
        pi.prompt("How do I run the tests?" if number % 2 else f"Nice weather {number}.")
        if number > 4:
            pi.command(f"/remember Another note, number {number}00.")
    file = Path(pi.state()["sessionFile"])
    pi.quit()
    first_request(desk, "--continue")

    requests = desk.agent_requests()
    assert len(requests) == 13
    for earlier, later in pairwise(requests):
        assert later.messages[: len(earlier.messages) - 1] == earlier.messages[:-1]
        assert later.body["tools"] == earlier.body["tools"]
    shown = [
        re.fullmatch("<system_reminder>\n(.*)\n</system_reminder>", request.last, re.S)[1].split()
        for request in requests
    ]
    assert shown[:4] == [
        ["EVERY_TURN"],
        ["EVERY_TURN", "AFTER_CALL"],
        ["EVERY_TURN", "AFTER_CALL", "AFTER_ERROR"],
        ["EVERY_TURN"],
    ]
    assert "uv run pytest" in requests[0].texts[0]
    assert ["<relevant-memories>" in request.texts[-2] for request in requests[2:6]] == [
        False,
        True,
        False,
        True,
    ]
    for number, request in zip(range(5, 10), requests[8:], strict=True):
        assert re.search(
            rf"Added by the user.*\n.*\(user\): Another note, number {number}00", request.texts[-2]
        )
        assert request.text.count(f"number {number}00") == 1
    assert "EVERY_TURN" not in file.read_text()


def test_for_anthropic_the_cache_marker_stays_before_the_reminder(desk):
    desk.settings(reminders=[{"id": "a", "on": "turn:start", "content": "EVERY_TURN"}], model="none")
    file = desk.folder / "pi/models.json"
    file.write_text(file.read_text().replace("openai-completions", "anthropic-messages").replace("/v1", ""))
    desk.start().prompt("Hello")
    *_, prompt, reminder = desk.agent_requests()[0].messages[-1]["content"]
    assert "cache_control" in prompt
    assert reminder == {"type": "text", "text": "<system_reminder>\nEVERY_TURN\n</system_reminder>"}


def test_another_extension_registers_reminders_that_may_defer_or_fail(desk):
    (desk.folder / "other.ts").write_text(f"""
        import {{ registerReminder }} from "{ROOT}/pi/reminders.ts";
        export default (pi) => {{
          const durable = {{ lifetime: "durable", on: "session:start" }};
          registerReminder(pi, {{ id: "now", ...durable, content: () => "AT_ONCE" }});
          registerReminder(pi, {{ id: "later", ...durable,
            content: ({{ messages }}) => messages.length > 2 ? "DEFERRED" : null }});
          registerReminder(pi, {{ id: "broken", lifetime: "transient", on: "turn:start",
            content: () => {{ throw new Error("oops"); }} }});
        }};
    """)
    other = ("-e", desk.folder / "other.ts")
    pi = desk.start(extension=(*other, "-e", ROOT))
    for _ in range(3):
        pi.prompt("Hello")
    pi.quit()
    first_request(desk, *other, "--continue")
    assert [(r.text.count("AT_ONCE"), r.text.count("DEFERRED")) for r in desk.agent_requests()] == [
        (1, 0),
        (1, 1),
        (1, 1),
        (1, 1),
    ]
    assert ["oops" in warning for warning in pi.notices(level="warning")] == [True]


def test_enforced_notes_warn_through_reminders_and_block_once_approved(desk):
    project = desk.client.project(desk.project)
    for text, value, action in (("Use uv.", "pip", "warn"), ("Keep the data.", "rm ", "block")):
        trigger = Trigger(kind="bash_contains", value=value, action=action)
        rule = notes.record("preference", text, 0, "user", origins=("a", "b", "c"), trigger=trigger)
        project._stream.append(NoteStored(note=rule))
    (desk.project / "data").touch()
    desk.script(
        agent=in_turn(call("bash", command="echo pip"), call("bash", command="rm data"), Reply("Ok."))
    )
    pi = desk.start()
    promotion = re.search(r"To approve +(\w{12}): enforcement", pi.command("/memory"))[1]
    assert pi.command(f"/memory approve {promotion}") == "Approved."
    pi.prompt("Go.")
    _, warned, blocked = desk.agent_requests()
    assert re.fullmatch(r"<system_reminder>\n.*Use uv.\n</system_reminder>", warned.last)
    assert re.fullmatch("Blocked.*Keep the data.", blocked.last)
    assert (desk.project / "data").exists()


def test_a_guard_made_with_one_command_stops_the_next_matching_call_of_any_tool(desk):
    calls = [
        call("bash", command="rm -r data"),
        call("write", path="./src/../gen/api.py", content="x"),
        call("bash", command=f"echo x > {desk.project}/gen/api.py"),
        call("bash", command="echo fine"),
    ]
    (desk.project / "data").mkdir()
    (desk.project / "gen").mkdir()
    pi = desk.start()
    pi.prompt("Hello.")
    assert "block command `rm -r`" in pi.command('/remember --block "rm -r" Keep the data.')
    note_id = re.search(r"\[(\w{12})\]", pi.command("/remember Never edit the generated client."))[1]
    pi.command(f"/memory guard {note_id} --block path:gen/")
    desk.script(agent=in_turn(*calls, Reply("Ok.")))
    pi.prompt("Go.")
    results = [request.last for request in desk.agent_requests()[-4:]]
    assert [text.startswith("Blocked. The user's rule") for text in results] == [True, True, True, False]
    assert (desk.project / "data").exists()
    assert list((desk.project / "gen").iterdir()) == []


def test_a_note_made_while_the_agent_works_reaches_it_in_that_run_and_changes_no_earlier_byte(desk):
    waiting = call("bash", command="touch started; until [ -e go ]; do sleep 0.05; done")
    parallel = Reply(calls=waiting.calls * 2)
    desk.script(agent=in_turn(parallel, *[call("bash", command=f"echo {n}") for n in range(6)], Reply("Ok.")))
    pi = desk.start()
    prompting = threading.Thread(target=pi.prompt, args=("Go.",))
    prompting.start()
    until((desk.project / "started").exists)
    desk.client.project(desk.project).remember("Sign every commit.")
    (desk.project / "go").touch()
    prompting.join()
    requests = desk.agent_requests()
    assert [request.text.count("Sign every commit.") for request in (requests[0], requests[-1])] == [0, 1]
    for earlier, later in pairwise(requests):
        assert later.messages[: len(earlier.messages)] == earlier.messages


def test_the_next_session_is_told_where_the_last_stopped_and_takes_up_its_unobserved_end(desk):
    released = threading.Event()
    desk.script(observer=lambda request: released.wait(30) and observe_each(request), dreamer=dream(use_uv))
    desk.settings(quitSeconds=0)
    pi = desk.start()
    pi.prompt(RULE)
    pi.quit()
    released.set()
    project = desk.client.project(desk.project)
    assert "1 not yet observed to the end" in project._stream.listing()
    desk.start().prompt("Hello.")
    assert re.search(f"Where the last session stopped.*\n.*asked: {RULE}", desk.agent_requests()[-1].texts[0])
    until(lambda: [found.text for found in project.notes()] == ["Use uv, never pip."])


def test_an_untrusted_projects_files_and_reminders_are_not_used(desk):
    project = desk.client.project(desk.project)
    project.remember("MY_OWN note.")
    (desk.project / ".pi/memory/topics/lessons.md").write_text("- [lesson] FROM_A_FILE\n")
    reminder = {"id": "a", "on": "turn:start", "content": "FROM_SETTINGS"}
    (desk.project / ".pi/settings.json").write_text(
        json.dumps({"observational-memory": {"reminders": [reminder]}})
    )
    for flags, used in ((["--approve"], True), ([], False)):
        text = first_request(desk, *flags).text
        assert ("MY_OWN" in text, "FROM_A_FILE" in text, "FROM_SETTINGS" in text) == (True, used, used)


def test_the_tools_can_span_past_sessions(desk):
    desk.run("-e", ROOT, "-p", "The zebra lives in stall 9.")
    desk.client.project(desk.project).remember("Feed the zebra at noon.")
    steps = [
        ("conversation_search", {}),
        ("conversation_search", {"scope": "project"}),
        ("search_memories", {"scope": "project"}),
        ("memory_search", {}),
    ]
    desk.script(
        agent=in_turn(Reply(calls=[(name, {"query": "zebra"} | more) for name, more in steps]), Reply("Ok."))
    )
    first_request(desk)
    found = [("stall 9" in text, "at noon" in text) for text in desk.agent_requests()[-1].texts[-4:]]
    assert found == [(False, False), (True, False), (True, True), (False, True)]


@pytest.mark.parametrize(
    "setting", [{"dreamEveryTurns": 1}, {"dreamIdleSeconds": 0.1}, {"dreamIntervalHours": 0.0001}]
)
def test_it_dreams_by_itself_and_marks_the_footer(desk, setting):
    desk.script(dreamer=dream(lambda request: until(marked) and use_uv(request)))
    desk.settings(**setting)
    pi = desk.start()
    marked = lambda: any("☾" in event.get("statusText", "") for event in pi.events)  # noqa: E731
    pi.prompt(RULE)
    until((desk.project / ".pi/memory/topics/preferences.md").exists)
    until(lambda: any(entry.get("note", "").startswith("dreamer") for entry in pi.entries()))


def test_with_automatic_dreaming_off_only_the_command_dreams(desk):
    desk.script(dreamer=dream(lambda request: [note(request, "pip", "Use uv.")]))
    desk.settings(dreamEveryTurns=1)
    pi = desk.start()
    assert "is off" in pi.command("/dream-auto off")
    pi.prompt(RULE)
    pi.quit()
    assert desk.model.requests("dreamer") == []
    pi = desk.start()
    pi.command("/dream")
    pi.expect(lambda event: "1 note stored" in str(event.get("message")))
    assert "Use uv." in pi.command("/memory uv")


@pytest.mark.parametrize(
    ("settings", "variables", "gives", "gets"),
    [
        ({}, {"PI_CONTEMPLATOR_TOP": "1"}, False, True),
        ({"projectCapture": False}, {}, False, True),
        ({"dreamerEnabled": False}, {}, False, True),
        ({"projectRecall": False}, {}, True, False),
        ({"projectMemory": False}, {}, False, False),
    ],
)
def test_subagents_and_switches(desk, settings, variables, gives, gets):
    desk.client.project(desk.project).remember("KNOWN about pip.")
    desk.settings(**settings)
    assert ("KNOWN" in first_request(desk, prompt=RULE, **variables).text) == gets
    assert bool(desk.model.requests("dreamer")) == gives
    assert "KNOWN" in (desk.project / ".pi/memory/topics/preferences.md").read_text()
