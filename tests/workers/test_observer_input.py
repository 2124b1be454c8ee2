"""What the observer reads, and what summarizing costs."""

from itertools import pairwise
from os.path import commonprefix

import pytest

from contemplator_events.types.results import EntryEdited, ObservationRequested, SummaryRequested
from tests.support.agents import configure, work
from tests.support.model_server import call
from tests.support.scripts import agents, observe_one_in_five
from tests.support.sessions import Chat, History, source

QUIET = {"contemplator_enabled": False}
FILE = "\n".join(f"line {number} of the plan says something new" for number in range(200))


def observe(history, chat, script=None):
    history.publish(chat.entries)
    history.add(ObservationRequested(anchor=history.ledger.leaf.id, at=0))
    return work(history, script or agents())


@pytest.fixture
def history():
    return configure(History(), **QUIET)


def test_answers_documents_and_reports_are_read_whole_with_their_times(history):
    chat = Chat().agent(FILE.replace("plan", "answer")).tool("write", "ok", path="plan.md", content=FILE)
    [request] = observe(history, chat.tool("subagent", FILE.replace("plan", "report"), task="Look."))
    assert all(
        f"line {n} of the {kind}" in request.last
        for n in (0, 100, 199)
        for kind in ("answer", "plan", "report")
    )
    assert "At 2026-01-05 09:00:\n[e1]" in request.last
    assert "At 09:01:\n[e3]" in request.last


@pytest.mark.parametrize(("functions", "is_whole"), [(20, True), (100, False)])
@pytest.mark.parametrize("tool", ["read", "write"])
def test_a_source_file_is_read_whole_or_else_in_outline(history, tool, functions, is_whole):
    code = source(functions)
    result, more = (code, {}) if tool == "read" else ("ok", {"content": code})
    [request] = observe(history, Chat().tool(tool, result, path="port.py", **more))
    assert all(f"def step_{n}(job): ¶ # Why {n} waits." in request.last for n in range(functions))
    assert ("job.retry(10, 5)" in request.last, "(in outline)" in request.last) == (is_whole, not is_whole)


def test_a_line_that_an_earlier_pass_has_shown_is_not_paid_for_again(history):
    observe(history, Chat().tool("write", "ok", path="plan.md", content=FILE))
    [request] = observe(history, Chat("e2", "f").tool("read", FILE + "\nONE NEW LINE", path="plan.md"))
    assert "(200 lines as before" in request.last
    assert "ONE NEW LINE" in request.last
    assert "line 100 of" not in request.last


def test_polling_and_progress_are_left_out_but_errors_and_tallies_stay(history):
    chat = Chat()
    for number in range(20):
        chat.tool("bash", f"still running after {number}0 s", command="sleep 10; tail -1 job.log")
    progress = "\n".join(f"Downloading part {number}: {number}%" for number in range(100))
    chat.tool(
        "bash", f"{progress}\n{FILE}\nKeyError: 'x'\n2 failed, 9 passed\n{FILE.upper()}", command="make"
    )
    [request] = observe(history, chat)
    assert request.last.count("still running") == 1
    assert "part 50" not in request.last
    assert "KeyError: 'x'" in request.last
    assert "2 failed, 9 passed" in request.last


def test_it_reads_an_entry_as_the_host_has_edited_it(history):
    history.publish(Chat().user("Bill account 4471.").entries)
    history.add(EntryEdited(anchor="e1", target="e1", at=0, text="Bill X."))
    [request] = observe(history, Chat("e1", "f").agent("Done."))
    assert "4471" not in request.text
    assert "Noted: Bill X." in history.text()


def test_every_rule_comes_first_and_most_of_the_earlier_memory_repeats_byte_for_byte():
    def script(request):
        reply = observe_one_in_five(request)
        for observation in reply.calls[0][1]["observations"]:
            if "RULE" in observation["content"]:
                observation |= {"basis": "user", "relevance": "critical"}
        return reply

    history, chat = (
        configure(History(), summarizer_enabled=False, **QUIET),
        Chat().user("RULE: never touch prod."),
    )
    for number in range(800):
        chat.agent(f"Remark {number} " + "with many more words in it " * 40)
    requests = []
    for entry in chat.entries:
        history.publish([entry])
        requests += work(history, script)
    assert all("never touch prod" in request.texts[1] for request in requests[1:])
    assert len(requests[-1].memories) > 40
    earlier = [request.text.partition("New entries:")[0] for request in requests]
    shared = [len(commonprefix(pair)) / len(pair[1]) for pair in pairwise(earlier)]  # noqa: RUF071
    assert sum(shared) / len(shared) > 0.5


@pytest.mark.parametrize("written", [0, 1, 5, 100])
def test_summarizing_reads_under_half_of_the_conversation_whatever_it_replies(written):
    def summarizer(request):
        ids = list(request.memories)
        groups = [ids[start : start + 4] for start in range(0, len(ids) - 1, 4)][:written]
        return call("summarize", summaries=[f"Routine work [{', '.join(group)}]" for group in groups])

    history, chat = configure(History(), memory_max_tokens=4000, **QUIET), Chat()
    for number in range(2400):
        chat.agent(f"Remark {number} " + "with many more words in it " * 10)
    for start in range(0, 2400, 160):
        history.publish(chat.entries[start : start + 160])
        work(history, agents(observer=observe_one_in_five, summarizer=summarizer))
    assert 0 < history.ledger.work.spend["summarizer"].input < 0.5 * history.ledger.leaf.total


def test_two_empty_replies_to_a_forced_pass_are_two_results(history):
    observe(history, Chat().facts(400))
    for request in "ab":
        history.add(SummaryRequested(anchor=history.ledger.leaf.id, id=request))
        work(history, agents(summarizer=lambda _: call("summarize", summaries=[])), max_jobs=5)
    keys = [event.key() for event in history.events if event.type == "summaries_recorded"]
    assert len(keys) == len(set(keys)) >= 2
