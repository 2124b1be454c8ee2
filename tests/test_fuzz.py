"""Whatever comes in, our own parsers answer or refuse: no crash, and no hang."""

import io
import json
from contextlib import nullcontext
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from contemplator import BadInput
from contemplator.core.intake import memories
from contemplator.core.intake.entries import Entry, record
from contemplator.core.intake.signals import Watcher
from contemplator.core.project import ledger as project
from contemplator.core.project import notes
from contemplator.core.render.recall import all_memories
from contemplator.core.render.render import render
from contemplator.formats import known
from contemplator.hosts.bridge.rpc import INTERNAL_ERROR, Peer
from contemplator.hosts.bridge.server import Bridge
from contemplator.replay.source import from_file
from contemplator.workspace import history, promotions, topics
from contemplator.workspace.edits import TopicEdits
from contemplator.workspace.folder import File, Folder
from contemplator.workspace.repository import Repository
from contemplator.workspace.seen import Seen
from contemplator_events.types.project import NoteStored
from contemplator_workers.agents import AGENTS, loop
from contemplator_workers.agents.agent import AgentInput
from contemplator_workers.models import replies
from tests.formats.test_pi_files import imported
from tests.support.processes import ROOT
from tests.support.sessions import CLASSIFIER, History, pi_text

TEXT = st.text(st.characters(exclude_categories=()), max_size=20)


def values(*words):
    """Any JSON, with a liking for the given words."""
    strings = st.sampled_from(words) | TEXT
    return st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | strings,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(strings, inner, max_size=4),
        max_leaves=8,
    )


@st.composite
def mutated(draw, original, replacements):
    """The original, with a few of its values, at any depth, replaced."""
    value = json.loads(json.dumps(original))
    for _ in range(draw(st.integers(1, 3))):
        holder = value
        while True:
            key = draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
            if not isinstance(holder[key], dict | list) or not holder[key] or draw(st.integers(0, 5)) == 0:
                break
            holder = holder[key]
        holder[key] = draw(replacements)
    return value


def pi_entries():
    recorded = list(map(json.loads, (ROOT / "examples/looping-session.jsonl").read_text().splitlines()[1:]))
    memory = {"id": "c" * 12, "text": "x", "at": 0, "tokens": 1, "sources": ["00000000"]}
    event = {
        "type": "observations_recorded",
        "v": 1,
        "anchor": "00000001",
        "covers": ["00000001"],
        "observations": [memory],
    }
    mirrored = {
        "type": "custom",
        "id": "m",
        "parentId": "00000003",
        "customType": "contemplator.event",
        "data": event,
    }
    compaction = {
        "type": "compaction",
        "id": "k",
        "parentId": "m",
        "summary": "s",
        "firstKeptEntryId": "00000002",
    }
    return [*recorded[3:9], *imported()[:4], mirrored, compaction, *imported()[4:]]


@settings(max_examples=300)
@given(mutated(pi_entries(), values("00000000", "00000003", "a", "user", "toolResult", "message", "c" * 12)))
def test_a_pi_file_is_read_or_refused(tmp_path, entries):
    (tmp_path / "s.jsonl").write_text(pi_text(entries))
    history = History()
    try:
        for item in known.read(tmp_path / "s.jsonl", lambda _: None).items:
            nodes = record(
                [item] if isinstance(item, Entry) else [], history.ledger.nodes, 0, CLASSIFIER
            ).values()
            events = [node.entry for node in nodes] if isinstance(item, Entry) else [item]
            for event in (*events, *Watcher().signals(history.ledger, nodes).values()):
                history.add(event)
    except BadInput:
        return
    for leaf in history.ledger.nodes.values():
        assert render(history.ledger, leaf).text.encode()
        all_memories(history.ledger, history.ledger.branch(leaf))


@pytest.mark.parametrize("role", AGENTS)
@settings(max_examples=120)
@given(data=st.data())
def test_any_reply_of_a_model_is_answered(role, data):
    recording = from_file(ROOT / "tests/golden/format-1.jsonl")
    started = next(event for _, event in recording.find("job_started") if event.role == role)
    ledger = recording.ledger(started.position)
    branch = ledger.current()
    agent = AGENTS[role](
        AgentInput(ledger, branch, ledger.settings(branch), 0, started.at, lambda: nullcontext(ledger))
    )
    ids = [*agent.inputs[:3], *list(branch.memories)[:3]] or ["none"]
    anything = values(*ids, f"[{', '.join(ids)}]", "content", "sourceEntryIds", "workflow", "user")
    tool = data.draw(st.sampled_from(agent.tools))
    arguments = data.draw(
        st.fixed_dictionaries({}, optional=dict.fromkeys(tool["parameters"]["properties"], anything))
    )
    as_text = data.draw(st.booleans())
    text = data.draw(TEXT) + json.dumps(arguments) * as_text
    reply = replies.message(text, [] if as_text else [("1", tool["name"], json.dumps(arguments))])
    answers, _ = loop.answer(agent, reply)
    assert answers
    assert all(event.model_dump_json() for event in (agent.results() if agent.done else ()))


@pytest.mark.parametrize(
    "text",
    ["[" * 100_000, "{" * 100_000, '{"a":' * 50_000, "[" + "0" * 100_000, " " * 100_000 + "x"],
    ids=range(5),
)
def test_long_repetitive_text_is_no_trouble(text):
    assert replies.calls_in_text(text, [{"name": "t", "parameters": {"required": ["x"]}}]) == []
    assert memories.citations(text) == []
    assert topics.parse(File("memory/topics/other.md", b"", f"- {text}\n{text}"))[0] == []


@given(st.text("[], 0123456789abcdefABCDEF\n", max_size=60))
def test_a_citation_is_always_an_id_from_the_text(text):
    assert all(len(found) == 12 and found in text.lower() for found in memories.citations(text))


PIECES = [
    "- ",
    "* ",
    "[lesson] ",
    "[Done]",
    "[x] ",
    "*(pinned)*",
    " *(enforced)*",
    "{#ab}",
    "\n",
    "\n  ",
    "```",
    "<!--",
    "-->",
    "a",
    "B.",
    "### ",
    "- status: rejected",
]


@settings(max_examples=400)
@example("- ```")
@example("[lesson] \n  - ")
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=14).map("".join))
def test_a_topic_file_settles_after_one_sync_and_loses_no_note(text):
    ledger = project.ProjectLedger()
    project.apply(ledger, NoteStored(note=notes.record("lesson", "Ours", 0, "user")))
    file = File("memory/topics/lessons.md", b"", text)

    def taken(file):
        outside_git = history.History(Repository("", Path("/nowhere")), Folder(Path("/nowhere")), "")
        edits = TopicEdits(ledger, [file], Seen(signature="seen"), outside_git, True)
        for step in (lambda: edits.to_notes(0), edits.to_marks):
            for event in list(step()):
                project.apply(ledger, event)

    taken(file)
    [(_, written)] = topics.rewritten(ledger, [file])
    assert {item.text for item in topics.parse(File(file.name, b"", written))[0]} >= {"Ours"}
    assert list(topics.rewritten(ledger, [File(file.name, b"", written)])) == []
    assert list(promotions.edits(ledger, file, [])) == []


REQUESTS = [
    ("sync", {"entries": imported()[:2], "leaf": "00000001", "window": 9000, "moves": 0}),
    ("compact", {"reason": "host", "firstKept": "00000001", "focus": ""}),
    ("compact", {"reason": "agent"}),
    ("summarizeBranch", {"left": "00000001", "shared": None}),
    ("tool", {"name": "recall", "arguments": {"id": "00000000", "offset": 1}}),
    ("tool", {"name": "conversation_search", "arguments": {"query": "FACT", "limit": 2, "scope": "project"}}),
    ("checkTool", {"name": "bash", "arguments": {"command": "ls"}}),
    ("prompt", {"text": "FACT", "wantsSection": True}),
    ("command", {"name": "view", "text": "memory 00000000"}),
    ("command", {"name": "settings", "text": "messages off"}),
]


def test_any_message_to_the_bridge_gets_an_answer_and_never_an_internal_error(
    tmp_path, monkeypatch, redis_server
):
    monkeypatch.setenv("CONTEMPLATOR_REDIS_URL", redis_server.url)
    monkeypatch.setenv("CONTEMPLATOR_KEY_PREFIX", "fuzz")
    output = io.BytesIO()
    peer = Peer(output)
    bridge = Bridge(peer)
    start = {"protocol": 1, "header": {"id": "fuzz"}, "cwd": str(tmp_path)}
    messages = [
        {"id": 1, "method": method, "params": params} for method, params in [("initialize", start), *REQUESTS]
    ]

    def answers(*lines):
        output.seek(0)
        output.truncate()
        peer.serve(io.BytesIO(b"\n".join(lines)), bridge.handlers(), drain_seconds=None)
        return [
            answer for answer in map(json.loads, output.getvalue().splitlines()) if "method" not in answer
        ]

    assert all(
        "result" in answer for answer in answers(*(json.dumps(message).encode() for message in messages))
    )

    @settings(max_examples=300)
    @given(
        st.sampled_from(messages[1:]).flatmap(
            lambda message: mutated(message, values("00000000", "forget", "host"))
        ),
        st.binary(),
    )
    def check(message, noise):
        found = answers(json.dumps(message).encode())
        if message["id"] is not None:
            is_valid = isinstance(message["id"], str | int)
            assert [answer["id"] for answer in found] == [message["id"] if is_valid else None]
        after_noise = answers(noise, b'{"id": "after the noise", "method": "ping"}')
        assert {"jsonrpc": "2.0", "id": "after the noise", "result": {}} in after_noise
        found += after_noise
        assert [answer for answer in found if answer.get("error", {}).get("code") == INTERNAL_ERROR] == []

    try:
        check()
    finally:
        bridge.close()
