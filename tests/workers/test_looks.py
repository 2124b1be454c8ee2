"""When the contemplator looks, what it is told, and what it learns of its probes."""

import pytest

from contemplator.core.due import due
from contemplator.core.ledger import probes
from contemplator.core.reports import report
from contemplator_events.types.opinion import ProbeDelivered
from tests.support.agents import configure, work
from tests.support.model_server import call
from tests.support.scripts import agents
from tests.support.sessions import Chat, History


def edit(chat, path="src/app.py"):
    return chat.tool("edit", "ok", path=path, oldText=str(len(chat.entries)), newText="b")


def run(chat, command, output="fine", **more):
    return chat.tool("bash", output, command=command, **more)


def start():
    return Chat().user("Fix the parser.")


def long_reply(chat):
    for number in range(5):
        chat.tool("read", "x", path=f"src/{number}.py")
    return edit(chat).agent("All done, and the tests pass.")


def history_of(chat, **settings):
    history = configure(History(), **settings)
    history.publish(chat.entries)
    return history


def more(history):
    return Chat(history.ledger.leaf.id, f"n{history.ledger.position}-")


def probing(concern="unverified", **more):
    def script(request):
        newest = list(request.memories)[-1]
        return call("send_probe", question=f"Is that so [{newest}]?", concern=concern, **more)

    return agents(contemplator=script)


@pytest.mark.parametrize(
    "chat",
    [
        run(edit(start()), "pytest -q"),
        run(run(start(), "sed -i s/a/b/ src/app.py"), "python repro.py"),
        run(start(), "git add -A && git commit -m wip"),
        run(start(), "rm src/old.py"),
        run(start(), "ls", said="The bug is fixed."),
    ],
    ids=["check", "check after a shell edit", "commit", "deletion", "claim"],
)
def test_a_cue_wakes_the_observer_and_then_the_contemplator(chat):
    history = history_of(chat)
    assert [request.role for request in work(history, agents())] == ["observer", "contemplator"]
    assert history.ledger.current().opinion.probes == {}
    assert due(history_of(chat, wake_on_cues=False).ledger, 0) == []
    assert due(History(chat).ledger, 0) == [], "code never speaks from a cue"


@pytest.mark.parametrize(
    "chat",
    [
        run(start(), "pytest -q"),
        run(edit(start()), "git diff | head"),
        run(edit(start(), "README.md"), "pytest"),
        run(start(), "cat > repro.py <<E\nx\nE\npython repro.py; rm repro.py"),
        edit(start()).agent("Done."),
    ],
    ids=["no edit", "no check", "a document", "a scratch file", "a short reply"],
)
def test_ordinary_steps_wake_nobody(chat):
    assert due(history_of(chat).ledger, 0) == []


def test_cues_have_a_bounded_rate():
    history, requests = history_of(start()), []
    for _ in range(40):
        history.publish(run(edit(more(history)), "pytest").entries)
        requests += work(history, agents())
    assert 3 <= sum(request.role == "observer" for request in requests) <= 6


def test_a_gate_that_the_user_sets_still_holds():
    history = history_of(run(edit(start()), "pytest"), contemplator_min_turns=10)
    assert [request.role for request in work(history, agents())] == ["observer"]


def test_the_finish_gets_one_look_for_each_prompt():
    history = history_of(long_reply(Chat().user("Go on.").user("Fix the parser.").user("continue")))
    _, look = work(history, probing())
    assert "The agent's final reply:" in look.last
    assert "request_review" not in look.tools
    assert "Fix the parser." in look.last
    assert "user: continue" not in look.text
    assert [probe.at_finish for probe in probes.pending(history.ledger, history.ledger.current())] == [True]
    history.publish(long_reply(more(history)).entries)
    assert work(history, agents()) == []
    history.publish(long_reply(more(history).user("Now the lexer.")).entries)
    assert "final reply" in work(history, agents())[-1].last


def deliver_and_go_on(history, script):
    for probe in probes.pending(history.ledger, history.ledger.current()):
        history.add(ProbeDelivered(anchor=history.ledger.leaf.id, id=probe.id))
    history.publish(more(history).user("More.").agent(f"Step {history.ledger.position}. " * 50).entries)
    return work(history, script)


def test_the_next_look_records_what_followed_a_probe():
    history = history_of(Chat().agent("It is the cache. " * 50), observe_after_tokens=100)
    work(history, probing())
    requests = deliver_and_go_on(
        history, agents(contemplator=lambda _: call("no_intervention", verdict="answered"))
    )
    assert "awaits your verdict: Is that so" in requests[-1].last
    assert [probe.outcome for probe in probes.all_probes(history.ledger, history.ledger.current())] == [
        "answered"
    ]
    assert "awaits" not in deliver_and_go_on(history, agents())[-1].last


def test_a_kind_of_probe_that_keeps_being_mistaken_becomes_rarer():
    def sent(verdict):
        history = history_of(Chat().agent("Start. " * 50), observe_after_tokens=100, probe_cooldown_turns=0)
        for _ in range(15):
            deliver_and_go_on(history, probing(verdict=verdict))
        deliver_and_go_on(history, probing("rule"))
        return [probe.concern for probe in probes.all_probes(history.ledger, history.ledger.current())]

    assert sent("changed_course") == ["unverified"] * 15 + ["rule"]
    assert sent("mistaken") == ["unverified"] * 3 + ["rule"]


def test_the_report_tells_a_night_on_one_screen_with_every_line_cited():
    chat = run(edit(start()), "pytest -q", "E KeyError: 'x'\n1 failed, 3 passed", failed=True)
    history = history_of(long_reply(run(chat, "git commit -m 'Mend it'")))
    work(history, probing())
    data = report.collect(history.ledger, history.ledger.current())
    text = report.as_text("s", data)
    for expected in (
        "Fix the parser.",
        "$ git commit -m 'Mend it'",
        "the agent says: All done",
        "FAILED, before the last edit: pytest -q → 1 failed, 3 passed",
        "nothing was run after: edit src/app.py",
        "Changed   src/app.py [e",
        "(pending) Is that so",
        "2 background calls",
    ):
        assert expected in text
    assert all(
        history.ledger.line(item["id"]) for name in ("asked", "done", "checks", "open") for item in data[name]
    )
    for _ in range(60):
        history.publish(
            long_reply(run(more(history).user("Next " * 99), f"make {history.ledger.position}")).entries
        )
    lines = report.as_text("s", report.collect(history.ledger, history.ledger.current())).split("\n")
    assert len(lines) <= 40
    assert max(map(len, lines)) <= 120


def test_a_last_check_that_failed_is_left_open():
    history = history_of(run(edit(start()), "pytest -q", "1 failed", failed=True).agent("I am stuck."))
    [left] = report.collect(history.ledger, history.ledger.current())["open"]
    assert left["text"].startswith("the last check failed: $ pytest -q")


@pytest.mark.parametrize(
    ("removed", "files", "is_stale"),
    [("try.py demo", ["src/app.py"], False), ("src/app.py", ["try.py", "demo/a.py", "src/app.py"], True)],
)
def test_in_a_report_tidying_away_scratch_files_is_no_edit(removed, files, is_stale):
    chat = edit(start().tool("read", "x", path="src/app.py"))
    chat = run(run(chat, "echo 1 > try.py; echo 2 > demo/a.py"), "pytest")
    ledger = history_of(run(chat, f"rm -r {removed}").agent("Done.")).ledger
    data = report.collect(ledger, ledger.current())
    assert sorted(file["path"] for file in data["files"]) == sorted(files)
    assert ("before the last edit" in data["checks"][-1]["text"]) == is_stale
    assert bool(data["open"]) == is_stale
