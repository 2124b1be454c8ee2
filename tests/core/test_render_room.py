"""How a render shares its room, and that it shows nothing stale as current."""

import re

import pytest

from contemplator.core.intake import memories
from contemplator.core.render.recall import recall
from contemplator.core.render.render import render, render_abandoned
from contemplator.core.text import tokens
from contemplator_events.types.conversation import MemoryRetracted
from tests.support.sessions import Chat, History, source

STEPS = [
    f"STEP_{number}: move module {number} to the new queue client, and keep its retries"
    for number in range(10)
]
RULE = {"relevance": "critical"}


def paste(lines):
    return "\n".join(
        f"2026-01-05 worker {number} lost its lease on job {number * 7}" for number in range(lines)
    )


def searching(chat, count):
    for number in range(count):
        chat.tool(
            "bash", "(no output)\n\nCommand exited with code 1", failed=True, command=f"grep -r x{number} ."
        )
        chat.tool("bash", f"{number} files", command=f"ls part{number} | wc -l")
    return chat


def head(text):
    return text.partition("## History")[0]


def observed(history, text=lambda entry: f"FINDING_{entry.id}", role="assistant", **more):
    entries = [node.entry for node in history.ledger.current().uncovered()]
    found = [(text(entry), entry.id, more) for entry in entries if entry.role == role]
    return history.observe([entry.id for entry in entries], *found)


@pytest.mark.parametrize("is_observed", [False, True])
@pytest.mark.parametrize("in_a_tool", [False, True])
def test_an_approved_plan_is_whole(in_a_tool, is_observed):
    chat = Chat().user("Plan the migration.")
    chat.tool("todo_write", "saved", todos=STEPS) if in_a_tool else chat.agent("\n".join(STEPS))
    history = History(chat.user("Approved, do all of it.").agent("Starting."))
    if is_observed:
        observed(history)
    assert all(step in history.text() for step in STEPS)


def test_over_the_cap_an_answer_keeps_its_question():
    chat = (
        Chat()
        .user("Where do uploads go?")
        .agent("Two ways: 1. on disk, 2. in the narwhal bucket. Which one?")
    )
    text = History(searching(chat.user("Do 2."), 250)).text(4000)
    assert re.search(r"narwhal bucket. Which one\?\n.*user: Do 2.", text.partition("## History")[2])
    assert "narwhal" in head(text)


def test_a_paste_leaves_room_for_the_findings():
    chat = Chat().user(paste(1700))
    for _ in range(300):
        chat.agent("Looked.")
    history = History(chat)
    observed(history)
    assert history.text().count("FINDING_") == 300


def test_a_paste_over_the_cap_is_clipped_and_gives_its_room_back():
    spec = [f"REQUIREMENT_{number}: the field {number} is kept." for number in range(150)]
    history = History(Chat().user(paste(5000)).agent("Read.").user("\n".join(spec)))
    rendered = render(history.ledger, history.ledger.leaf, 8000)
    assert rendered.complete
    assert all(line in rendered.text for line in spec)
    assert "(recall this id for all)" in rendered.text
    assert 4000 < tokens.count(rendered.text) <= 8000


def test_recent_work_has_room_among_thousands_of_requests():
    history = History(
        Chat().user("Never touch prod.").facts(1500).tool("bash", "LATEST_RESULT", command="make")
    )
    text = history.text(6000)
    assert "LATEST_RESULT" in text
    assert "Understood." in text
    assert "Never touch prod." in head(text)


def test_a_request_that_the_observer_passed_over_can_be_summarized():
    history = History(Chat().facts(2))
    observed(history)
    kept = [line.id for line in history.ledger.current().pool.summarizable() if line.is_digest]
    summary = history.summarize("e4", "Two ports were named", kept)
    assert len(kept) == 2
    assert {summary, *kept} & history.ledger.current().pool.lines.keys() == {summary}


def test_rules_come_first_and_those_that_do_not_fit_decline_the_compaction():
    history = History(Chat().facts(300))
    observed(history, lambda entry: f"RULE: {entry.text}", "user", **RULE)
    assert head(history.text()).count("RULE: ") == 300
    rendered = render(history.ledger, history.ledger.leaf, 8000)
    assert not rendered.complete
    assert "Older rules did not fit" in rendered.text


def test_spare_room_holds_the_users_own_words_unless_their_memory_was_taken_back():
    history = History(Chat().user("Use port 4471, as ops wants.").agent("The latest answer, whole."))
    [memory] = observed(history, lambda _: "The port is set.", "user")
    assert "Use port 4471, as ops wants." in history.text()
    assert "The latest answer, whole." in history.text()
    history.add(MemoryRetracted(id=memory))
    assert "4471" not in history.text()


def test_a_next_action_is_dropped_and_threads_are_dated_once_more_has_happened():
    history = History(Chat().user("Bill them.").agent("Looking."))
    thread, action = (
        [memories.record("thread", text, 0, sources=("e1",))] for text in ("It is unresolved", "Send them")
    )
    history.observe(["e1", "e2"], threads=thread, next_action=action)
    assert re.search(r"## Open threads\n.*unresolved\n\n## Likely next action\n.*Send them", history.text())
    history.publish(Chat("e2", "f").tool("bash", "sent", command="send").entries)
    assert "Send them" not in history.text()
    assert re.search(r"open at 2026-01-05 09:00; the 2 entries since .*\n.*unresolved", history.text())


@pytest.mark.parametrize(
    ("chat", "standing"),
    [
        (Chat().user("Fix the login.").tool("bash", "ok", command="ls").user("ok"), "Fix the login."),
        (Chat().user("Fix the login.").agent("Shall I patch it?").user("Yes, please!"), "Fix the login."),
        (Chat().user("Fix the login.").agent("Done.").user("thanks"), None),
        (Chat().user("Which port?").agent("4471."), None),
        (Chat().user("Which port?").agent("4471. Anything else?").user("ok"), None),
    ],
)
def test_the_task_is_the_request_that_still_stands(chat, standing):
    assert re.findall(r"user: (.*)", head(History(chat).text())) == ([standing] if standing else [])


def test_a_branch_that_was_left_has_no_task():
    history = History(
        Chat().user("shared").agent("ok").user("Try the rewrite.").tool("bash", "ok", command="ls")
    )
    text = render_abandoned(history.ledger, history.ledger.leaf, history.ledger.nodes["e2"]).text
    assert "Try the rewrite." in text
    assert "Try the rewrite." not in head(text)


def test_narration_goes_and_a_run_of_edits_is_one_line_that_recalls_them_all():
    chat = Chat().user("Rename it.")
    for number in range(6):
        chat.tool(
            "edit", "ok", said="Now let me update this:", path=f"f{number % 2}.py", oldText="a", newText="b"
        )
    chat.tool("bash", "ok", said="The cause is a stale cache. Let me check:", command="make")
    history = History(chat)
    text = history.text()
    assert "et me" not in text
    assert "agent: The cause is a stale cache.\n" in text
    [run] = re.findall(r"\[(\w+)\] .* edited f0.py \(3x, \+3 -3 lines\), f1.py \(3x", text)
    assert len(recall(history.ledger, history.ledger.current(), run).sources) == 12


def test_where_room_is_short_a_check_that_keeps_passing_is_shown_once_and_every_failure_stays():
    chat = Chat().user("Port it.")
    for number in range(60):
        chat.tool(
            "bash",
            "3 failed" if number in (20, 30) else "9 passed",
            failed=number in (20, 30),
            command="make test",
        )
    chat.tool("write", "ok", path="port.py", content=source(30))
    history = History(searching(chat, 20))
    short, roomy = (render(history.ledger, history.ledger.leaf, cap).text for cap in (1500, 30_000))
    assert [(text.count("9 passed"), text.count("3 failed")) for text in (short, roomy)] == [(1, 2), (58, 2)]


def test_a_long_file_is_told_by_its_outline_and_a_long_plan_by_its_headings():
    plan = "\n".join(f"## {step}\n{paste(40)}" for step in STEPS)
    chat = Chat().tool("write", "ok", path="plan.md", content=plan)
    chat.tool("write", "ok", path="port.py", content=f"import zlib\n{source(20)}")
    text = History(chat).text()
    assert all(step in text for step in STEPS)
    assert all(f"def step_{number}(job): # Why {number} waits." in text for number in range(20))
    assert not re.search("zlib|job.retry", text)


def test_a_commit_is_told_by_its_branch_and_hash():
    output = (
        "hook: ok\n" * 30 + "[port (root-commit) 1a2b3c4] Port it\n 1 file changed\n create mode 100644 a.py"
    )
    text = History(Chat().tool("bash", output, command="git commit -m 'Port it'")).text()
    assert "→ committed [port (root-commit) 1a2b3c4]" in text


@pytest.mark.parametrize(
    ("tool", "output", "expected"),
    [
        (
            "edit",
            'Validation failed for tool "edit":\n  - newText: is required\n' + "  x\n" * 200 + "]\n}",
            "is required",
        ),
        (
            "bash",
            "E\n" + "=" * 300 + "\nKeyError: 'id'\n\nRan 7 tests in 0.1s\n\nFAILED (errors=1)",
            "KeyError: 'id' … Ran 7",
        ),
        (
            "bash",
            "built\n" * 99 + "port 80 is taken\nWaiting for the debugger to disconnect...\n",
            "port 80 is taken",
        ),
        (
            "bash",
            "TypeError: x\n" + "  at f\n" * 99 + "Tests: 2 failed, 9 passed\nnpm notice new",
            "2 failed, 9 passed",
        ),
    ],
)
def test_a_failure_is_told_by_its_cause_and_its_tally(tool, output, expected):
    history = History(Chat().tool(tool, output, failed=True, command="x"))
    [line] = history.ledger.current().pool.lines.values()
    assert expected in line.memory.text
    assert not re.search("debugger|npm notice", line.memory.text)


@pytest.mark.parametrize("tag", ["</summary>", "</ project_memory>", "< /SUMMARY >", "<modified-files>"])
def test_no_text_opens_or_closes_a_wrapper(tag):
    assert tag not in History(Chat().user(tag).tool("bash", tag, command=tag).agent(tag)).text()
