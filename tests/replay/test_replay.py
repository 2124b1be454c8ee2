"""Replay: positions, steps, diffs and verification, from the log and from files."""

import hashlib
import json
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contemplator.core.ledger.ledger import Ledger
from contemplator.core.render import render
from contemplator.replay import branches, compare, moment, source, steps
from contemplator.replay.source import Recording
from contemplator.replay.verify import reproduce, verify
from contemplator_events import codec
from contemplator_events.errors import Error
from contemplator_events.types import work
from contemplator_events.types.conversation import CompactionRecorded, LeafMoved, MemoryRetracted
from contemplator_events.types.records import Event, Message, Usage
from contemplator_events.types.results import EntryEdited
from tests.core.test_ledger_properties import simulate
from tests.support.processes import command
from tests.support.sessions import Chat, History, pi_facts, pi_text


def recorded(history, id="s"):
    return Recording(id, list(map(codec.encode, history.events)))


def exported(path, **streams):
    """A stream is named as in `session_a`, and is a list of stored events."""
    lines = []
    for name, events in streams.items():
        header = {"contemplator_export": 1, "stream": name.replace("_", ":", 1), "events": len(events)}
        lines += [json.dumps(header).encode(), *events]
    path.write_bytes(b"\n".join(lines) + b"\n")
    return path


def compaction(ledger, first_kept=None, cap=2000, **changes):
    """The event and its text."""
    text = render.render(ledger, ledger.leaf, cap, ledger.nodes.get(first_kept)).text
    fields = {"position": ledger.position, "leaf": ledger.leaf.id, "first_kept": first_kept, "cap": cap}
    fields |= {"renderer": render.VERSION, "sha256": hashlib.sha256(text.encode()).hexdigest()}
    return CompactionRecorded(at=0, **fields | changes), text


def redact(recording, monkeypatch, old, new):
    """The recording as a redaction leaves it."""

    class TextRedacted(Event):
        type: Literal["text_redacted"] = "text_redacted"
        first_position: int

    first = next(position for position, data in enumerate(recording.events, 1) if old in data)
    marker = TextRedacted(first_position=first)
    stored, decode = codec.encode(marker), codec.decode
    monkeypatch.setattr(codec, "decode", lambda data: marker if data == stored else decode(data))
    return Recording(recording.id, [*(data.replace(old, new) for data in recording.events), stored])


@pytest.fixture
def history():
    """Positions: 1-4 entries, 5 observations, 6 a summary, 7 a move, 8 a second branch."""
    history = History(Chat().user("Use port 80.").agent("Alpha it is.").agent("Beta too.").user("Go on."))
    history.seen = history.observe(["e1", "e2", "e3"], ("Alpha chosen", "e2"), ("Beta chosen", "e3"))
    history.summary = history.summarize("e3", "Both", history.seen)
    history.add(LeafMoved(leaf="e1"))
    history.publish(Chat("e1", "b").agent("Gamma instead.").entries)
    return history


def test_every_position_gives_the_memory_that_the_live_session_had(session):
    live = {}
    for entry in [*Chat().facts(3).entries, *Chat("e2", "b").tool("bash", "ok", command="ls").entries]:
        session.publish([entry])
        live[session.status()["events"]] = session.render()
    session.forget(session.memories()[0].id)
    live[session.status()["events"]] = session.render()
    recording = source.from_log(session._connection.backend.log, session.id)
    assert len(set(live.values())) == 9
    assert {position: moment.moment(recording, position, None, None)["text"] for position in live} == live
    assert moment.moment(recording, len(recording.events), "e6", None)["text"] == session.render("e6")


def test_a_file_is_replayed_with_no_server(env, tmp_path, history):
    events = recorded(history).events
    both = exported(tmp_path / "x.jsonl", project_p=[b"{}"], session_first=events, session_second=events[:1])
    bare = tmp_path / "bare.jsonl"
    bare.write_bytes(b"\r\n".join(events))
    assert command("replay", bare, env=env).stdout == render.render(history.ledger, history.ledger.leaf).text
    assert "Alpha chosen" in command("replay", both, "--at", -3, env=env).stdout
    assert (
        source.from_file(both, "sec").events == source.from_file(both).beside("second").events == events[:1]
    )
    listed = json.loads(command("replay", both, "--steps", "--from", -3, "--json", env=env).stdout)
    assert [row["position"] for row in listed] == [6, 7, 8]
    assert not (tmp_path / "home").exists()


def test_a_step_names_what_came_and_what_took_the_place_of_what_went(history):
    summarized, moved = moment.step_rows(recorded(history), 6, 7)
    assert [(row["change"], row["id"], row["state"], row["by"]) for row in summarized["changes"]] == [
        ("added", history.summary, "active", ()),
        *(("removed", name, "consumed", (history.summary,)) for name in history.seen),
    ]
    assert f"(consumed by {history.summary})" in moment.step_text(summarized)
    assert {row["state"] for row in moved["changes"]} == {"on another branch"}


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 99)), max_size=30))
def test_the_steps_add_up_to_the_states_of_a_fresh_fold(moves):
    history = History(Chat().user("Start.").agent("Yes."))
    for number, (kind, pick) in enumerate(moves):
        ledger, branch = history.ledger, history.ledger.current()
        stored = [line.id for line in branch.pool.lines.values() if not line.is_digest]
        if kind < 2:
            history.publish(Chat(ledger.leaf.id, f"t{number}-").tool("bash", "ok", command="ls").entries)
        elif kind == 2:
            history.add(LeafMoved(leaf=list(ledger.nodes)[pick % len(ledger.nodes)]))
        elif kind < 5 and (fresh := [node.id for node in branch.uncovered()][: 1 + pick % 3]):
            more = {"supersedes": tuple(stored[: pick % 2])}
            history.observe(fresh, (f"A{number}", fresh[0]), (f"B{number}", fresh[-1], more))
        elif kind == 5 and len(stored) > 1:
            history.summarize(ledger.leaf.id, f"S{number}", stored[:2])
        elif names := [*ledger.memories, *ledger.digests]:
            history.add(MemoryRetracted(id=names[pick % len(names)]))
    recording, states = recorded(history), {}
    for step in steps.walk(recording, Ledger()):
        states |= {change.line.id: change.state for change in step.changes}
        fresh = recording.ledger(step.position)
        lines = map(fresh.line, [*fresh.digests, *fresh.memories])
        assert states == {line.id: steps.fate(fresh, fresh.current(), line)[0] for line in lines}


def tangled(seed):
    """A random tree with late results and retractions, in which the host also edits some entries."""
    for step, history in enumerate(simulate(seed)):
        if step % 30 == 29 and (leaf := history.ledger.leaf):
            history.add(
                EntryEdited(at=0, anchor=leaf.id, target=(leaf.parent or leaf).id, text=f"Edit {step}.")
            )
    for name in list(history.ledger.nodes)[::-2]:
        history.add(LeafMoved(leaf=name))
    return recorded(history)


def fresh_states(recording):
    """At each position, the state of every memory by the ledger's own fold."""
    ledger = Ledger()
    for _ in recording.play(ledger):
        names = [*(name for name, node in ledger.digests.items() if not node.entry.own), *ledger.memories]
        yield {name: steps.fate(ledger, ledger.current(), ledger.line(name))[0] for name in names}


@pytest.mark.parametrize("seed", range(12))
def test_a_move_that_starts_from_a_checkpoint_gives_the_states_of_a_fold_from_the_root(seed, monkeypatch):
    monkeypatch.setattr(branches, "CHECKPOINT_ENTRIES", 2)
    monkeypatch.setattr(branches, "MAX_CHECKPOINTS", 4)
    recording, states, last_states = tangled(seed), {}, {}
    walks = (steps.walk(recording, Ledger(), elsewhere=elsewhere) for elsewhere in (True, False))
    for fresh, step, brief in zip(fresh_states(recording), *walks, strict=True):
        states |= {change.line.id: change.state for change in step.changes}
        last_states |= {change.line.id: change.state for change in brief.changes}
        assert states.items() <= fresh.items()
        assert {name for name, state in fresh.items() if state == "active"} <= states.keys()
        here = {name: state for name, state in states.items() if state != "on another branch"}
        assert here.items() <= last_states.items()


def unanswered():
    """One call was answered with 910 tokens. Two were not, and each had 5,000 reserved."""
    history, reserved = History(Chat().user("Go.")), Usage(input=1000, output=4000)
    history.add(work.JobStarted(run="r", role="observer", at=0, position=1))
    for name in ("answered", "timed out", "lost"):
        history.add(work.CallStarted(call=name, run="r", at=0, model="m", reserved=reserved))
    reply = Message(role="assistant", text="Seen.")
    history.add(work.CallFinished(call="answered", at=0, usage=Usage(input=900, output=10), reply=reply))
    history.add(work.CallFinished(call="timed out", at=86_401_000, usage=reserved, error="too slow"))
    return history


def test_totals_say_how_much_of_them_is_only_reserved():
    history, remark = unanswered(), "includes 10,000 tokens reserved for 2 unanswered calls"
    before, after = moment.diff_text(moment.diff(recorded(history), 2, 7, None)).splitlines()[:2]
    assert before.endswith("0 model calls, 0 tokens")
    assert after.endswith(f"3 model calls, 10,910 tokens, which {remark}")
    both = compare.compare("old", history.ledger, "new", recorded(history).ledger(2))
    assert [line for line in compare.as_text(both).splitlines() if "reserved" in line] == [
        f"The spend of the original {remark}."
    ]


def test_a_diff_goes_either_way_and_says_why_a_memory_left(history):
    def changes(old, new):
        rows = moment.diff(recorded(history), old, new, None)["changes"]
        return {(row["line"].partition(": ")[2][:5], row["state"]) for row in rows}

    assert changes(5, 6) == {("Alpha", "consumed"), ("Beta ", "consumed"), ("Both", "active")}
    assert changes(6, 5) == {("Alpha", "active"), ("Beta ", "active"), ("Both", "not yet made")}
    assert changes(6, 8) == {
        ("Both", "on another branch"),
        ("Go on", "on another branch"),
        ("Gamma", "active"),
    }
    assert not changes(4, 4)


def test_compactions_verify_whatever_came_between_their_render_and_their_record():
    history = History(Chat().facts(40, padding=10))
    slow, _ = compaction(history.ledger, "e70", cap=600)
    history.observe(["e1", "e2"], ("Service zero", "e2"))
    history.add(compaction(history.ledger)[0])
    history.add(LeafMoved(leaf="e4"))
    history.add(slow)
    history.add(MemoryRetracted(id=history.ledger.nodes["e3"].entry.digest))
    history.add(compaction(history.ledger)[0])
    assert [(check.number, check.position, check.outcome) for check in verify(recorded(history))] == [
        (1, 81, "verified"),
        (2, 80, "verified"),
        (3, 85, "verified"),
    ]


@pytest.mark.parametrize(
    ("changes", "outcome"),
    [
        ({"sha256": "0" * 64}, "mismatch"),
        ({"position": 9}, "mismatch"),
        ({"position": 7}, "mismatch"),
        ({"first_kept": "e1", "sha256": "0"}, "mismatch"),
        ({"renderer": render.VERSION + 1, "sha256": "0" * 64}, "other renderer"),
    ],
)
def test_a_compaction_that_is_not_reproduced_says_why(history, changes, outcome):
    history.add(compaction(history.ledger, **changes)[0])
    [check] = verify(recorded(history))
    assert (check.outcome, check.failed) == (outcome, True)


def test_a_compaction_of_another_renderer_is_verified_by_its_stored_text(history):
    later = {"renderer": render.VERSION + 1, "sha256": hashlib.sha256(b"What the agent got.").hexdigest()}
    history.add(compaction(history.ledger, **later, text="What the agent got.")[0])
    history.add(compaction(history.ledger, **later, text="Something else.")[0])
    assert [(check.outcome, text) for check, text in reproduce(recorded(history))] == [
        ("verified", "What the agent got."),
        ("mismatch", "Something else."),
    ]


def test_a_redaction_excuses_only_the_compactions_that_it_could_have_changed(monkeypatch):
    history = History(Chat().user("Hello."))
    history.add(compaction(history.ledger, sha256="0" * 64)[0])
    history.publish(Chat("e1", "s").user("The word is swordfish.").entries)
    history.add(compaction(history.ledger)[0])
    history.add(LeafMoved(leaf="e1"))
    history.add(compaction(history.ledger)[0])
    recording = redact(recorded(history), monkeypatch, b"swordfish", b"[redacted]")
    recording.events.append(codec.encode(compaction(recording.ledger(), position=6, sha256="1" * 64)[0]))
    assert [check.outcome for check in verify(recording)] == ["mismatch", "redacted", "verified", "mismatch"]


def test_the_command_fails_on_a_changed_event_and_prints_a_compaction_exactly(env, tmp_path, history):
    event, text = compaction(history.ledger)
    history.add(event)
    path = exported(tmp_path / "x.jsonl", session_s=recorded(history).events)
    assert "1 compaction: 1 verified" in command("replay", path, "--verify", env=env).stdout
    assert command("replay", path, "--compaction", 1, env=env).stdout == text
    path.write_bytes(path.read_bytes().replace(b"port 80", b"port 81"))
    done = command("replay", path, "--verify", "--json", env=env, check=False)
    assert (done.returncode, json.loads(done.stdout)["ok"]) == (1, False)


def test_the_past_before_a_damaged_event_can_still_be_replayed(history):
    recording = recorded(history)
    recording.events[5] = b'{"type": "summaries_rec'
    assert "Alpha chosen" in moment.moment(recording, 5, None, None)["text"]
    with pytest.raises(Error, match="event 6 of session:s is damaged"):
        verify(recording)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no session"),
        ("hello", "is not the output of"),
        (pi_text(pi_facts(1)), "is a Pi session file"),
        ('{"contemplator_export": 2}', "upgrade"),
        ('{"contemplator_export": 1, "stream": "session:s", "events": 2}\n{}', "1 of the 2 events"),
        ('{"contemplator_export": 1, "stream": "session:s", "events": 0}\n{}', "not an export"),
    ],
    ids=range(6),
)
def test_a_file_that_cannot_be_replayed_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "x").write_text(text)
    with pytest.raises(Error, match=cause):
        source.from_file(tmp_path / "x")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["replay", "gone.jsonl"], "No such file"),
        (["replay", "x.jsonl", "--at", "9"], "this session has 8 events"),
        (["replay", "x.jsonl", "--at", "7", "--leaf", "b1"], "no entry 'b1' at position 7"),
        (["replay", "x.jsonl", "--verify", "--at", "0"], "--at does not go with --verify"),
        (["why", "x.jsonl", "nope"], "no memory or entry 'nope'"),
        (["rerun", "x.jsonl", "--set", "modle=x"], "did you mean model?"),
        (["inspect", "x.jsonl", "--output", "x.jsonl"], "would overwrite"),
    ],
    ids=range(7),
)
def test_a_mistake_gets_one_line(env, tmp_path, history, arguments, cause):
    exported(tmp_path / "x.jsonl", session_s=recorded(history).events)
    done = command(*arguments, env=env, check=False, cwd=tmp_path)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)
    assert cause in done.stderr
