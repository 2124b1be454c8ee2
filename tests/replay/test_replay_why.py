"""`why`: a memory's life, and its request held against what the model's server received."""

import json
import re

from contemplator.core.render import render
from contemplator.replay import source
from contemplator.replay.source import Recording
from contemplator.replay.why import as_text, explain
from contemplator_events.types.conversation import LeafMoved, MemoryRetracted, SessionConfigured
from tests.replay.test_replay import compaction, recorded, redact
from tests.support.model_server import Reply, call, error
from tests.support.processes import command
from tests.support.scripts import agents, in_turn, observe_each
from tests.support.sessions import Chat, History
from tests.workers.test_reviewer import propose, reviewed
from tests.workers.test_second_opinion import EAGER, looping, probe_about, turn


def recording_of(session):
    return source.from_log(session._connection.backend.log, session.id)


def first(session, kind):
    return next(memory.id for memory in session.memories() if memory.kind == kind and not memory.digest)


def texts(story):
    """The messages of each request."""
    assert all(made["exact"] for made in story.origin.run["calls"])
    requests = (made["request"]["messages"] for made in story.origin.run["calls"])
    return [[message.get("text", "") for message in messages] for messages in requests]


def test_the_command_prints_the_request_model_and_cost_of_a_corrected_run(with_model, env, redis_server):
    session, model = with_model(agents(observer=in_turn(Reply("Let me think."), observe_each)))
    turn(session, Chat().user("Never touch \x1b[2Jprod\x07.").agent("Understood."))
    seen = first(session, "observation")
    assert texts(explain(recording_of(session), seen)) == [r.texts for r in model.requests("observer")]
    env = env | {"CONTEMPLATOR_REDIS_URL": redis_server.url}
    printed = command("why", session.id, f"[{seen}]", "--full", env=env).stdout
    assert all(text in printed for text in model.requests("observer")[1].texts)
    assert f"call 2: {model.name}" in printed
    assert "It is exact" in printed
    assert not re.search("[\x1b\x07]", printed)
    story = json.loads(command("why", session.id, "e1", "--json", env=env).stdout)
    spend = session.status()["roles"]["observer"]["spend"]
    assert story["origin"]["run"]["tokens"] == spend["input"] + spend["output"]
    assert story["covered_by"][0]["id"] == seen


def test_the_requests_of_a_fallback_a_summary_and_a_probe_are_exact(with_model, models):
    spare = models.add(agents(contemplator=in_turn(probe_about("FACT_001"), call("no_intervention"))))
    session, broken = with_model(lambda _: error(401), fallback_models=[spare.name], **EAGER)
    turn(session, Chat().facts(4, padding=5))
    session.reflect("ports")
    session.wait(60)
    recording = recording_of(session)
    summary = explain(recording, first(session, "summary"))
    assert texts(summary) == [model.requests("summarizer")[0].texts for model in (broken, spare)]
    [probe] = session.deliver_probes()
    story = explain(recording_of(session), probe.id)
    assert texts(story)[-1] == spare.requests("contemplator")[0].texts
    assert [step.state for step in story.life] == ["raised", "delivered"]


def test_the_request_of_a_resumed_review_holds_the_earlier_attempt_and_is_not_called_exact(with_model):
    session, model = reviewed(
        with_model, in_turn(call("search_memories", query="4711"), error(500), propose())
    )
    story = explain(recording_of(session), first(session, "review"))
    [made] = story.origin.run["calls"]
    assert (made["proved"], made["exact"]) == (True, False)
    assert re.search("NOT exactly.*recorded hash.*retold as plain text", as_text(story))
    *opening, _, result = (message.get("text", "") for message in made["request"]["messages"])
    *sent_opening, _, sent_result = model.requests("reviewer")[-1].texts
    # The earlier attempt's call and its result are sent as plain text.
    assert (sent_opening, sent_result) == (opening, f"The tool answered:\n{result}")
    assert "4711" in result
    assert "never injected" in story.now


def test_a_request_with_its_own_model_s_calls_is_exact(with_model):
    session, model = reviewed(with_model, in_turn(call("search_memories", query="4711"), propose()))
    story = explain(recording_of(session), first(session, "review"))
    assert [request[-1] for request in texts(story)] == [r.texts[-1] for r in model.requests("reviewer")]


def test_an_inherited_memory_is_traced_to_its_run_and_a_changed_request_is_not_called_exact(
    with_model, monkeypatch
):
    session, model = with_model(agents())
    turn(session, Chat().user("The word is swordfish."))
    seen = first(session, "observation")
    grandchild = recording_of(session.fork(f"{session.id}-1").fork(f"{session.id}-2"))
    story = explain(grandchild, seen)
    assert (story.origin.kind, story.origin.run["session"]) == ("inherited", session.id)
    assert texts(story) == [model.requests("observer")[0].texts]
    assert "which is not here" in explain(Recording("alone", grandchild.events), seen).origin.text

    version = story.origin.run["prompt"].encode()
    events = [data.replace(b"swordfish", b"tuna") for data in recording_of(session).events]
    older = Recording("s", [data.replace(version, b"00000000") for data in events])
    assert re.search("NOT exactly.*prompt version 00000000", as_text(explain(older, seen)))
    redacted = redact(recording_of(session), monkeypatch, b"swordfish", b"[redacted]")
    assert re.search("NOT exactly.*text has been redacted", as_text(explain(redacted, seen)))


def test_a_life_names_what_consumed_superseded_and_brought_back_a_memory():
    history = History(Chat().agent("One.").agent("Two.").agent("Three."))
    one, two = history.observe(["e1", "e2"], ("First", "e1"), ("Second", "e2"))
    history.add(compaction(history.ledger)[0])
    summary = history.summarize("e2", "Both", [one, two])
    history.add(compaction(history.ledger)[0])
    history.add(MemoryRetracted(id=two))
    [newer] = history.observe(["e3"], ("Third", "e3", {"supersedes": (one,)}))
    history.add(LeafMoved(leaf="e1"))
    story = explain(recorded(history), one)
    assert [(step.position, step.state, step.by) for step in story.life] == [
        (4, "active", ()),
        (6, "consumed", (summary,)),
        (8, "active", ()),
        (9, "superseded", (newer,)),
        (10, "on another branch", ()),
    ]
    assert (story.compactions, story.origin.kind) == ((1,), "imported")
    assert f"withdrawn with {two}" in as_text(explain(recorded(history), summary))


def test_a_digest_line_that_a_render_merges_is_not_called_folded():
    chat = Chat().user("Go.").tool("read", "one", path="a.py").tool("read", "two", path="b.py")
    history = History(chat)
    first_read, second_read = (history.ledger.nodes[name].entry.digest for name in ("e3", "e5"))
    assert explain(recorded(history), first_read).now.endswith(f"merged into the line {second_read}.")


def test_an_entry_is_covered_through_summaries_also_on_a_branch_that_was_left():
    history = History(Chat().user("Go.").tool("bash", "ok", command="ls").agent("Done.").agent("Bye."))
    result_line = history.ledger.nodes["e3"].entry.digest
    assert explain(recorded(history), "e2").now.endswith(f"covered by {result_line}.")
    seen = history.observe(["e1", "e2", "e3", "e4", "e5"], ("Listed", "e3"), ("Finished", "e4"))
    summary = history.summarize("e5", "Both", seen)
    history.add(LeafMoved(leaf="e1"))
    assert [(memory.id, memory.state) for memory in explain(recorded(history), "e3").covered_by] == [
        (summary, "active"),
        (result_line, "replaced"),
        (seen[0], "consumed"),
    ]
    assert "No active memory cites it" in explain(recorded(history), "e5").now


def test_a_line_that_the_cap_hides_names_its_range_and_the_range_holds_it():
    history = History(Chat().facts(30, padding=10))
    history.add(SessionConfigured(values={"memory_max_tokens": 500}))
    hidden = history.ledger.nodes["e2"].entry.digest
    story = explain(recorded(history), hidden)
    [holder] = re.findall(r"folded into the range (\w+)", story.now)
    assert story.origin.kind == "digest"
    assert holder in render.render(history.ledger, history.ledger.leaf).text
    span = explain(recorded(history), holder)
    assert (span.kind, hidden in [memory.id for memory in span.cites]) == ("range", True)


def test_a_signal_was_made_by_code(session):
    session.publish(looping(Chat().user("Fix it.")).entries)
    story = explain(recording_of(session), first(session, "signal"))
    assert (story.origin.kind, story.origin.run, len(story.sources)) == ("signal", None, 6)
