"""Export, import, and the archive."""

import json
import secrets
import shutil
import threading

import pytest

from contemplator import BadInput, Error, Unavailable
from contemplator.operations import archiving, transfer
from contemplator_events import exports
from contemplator_events.errors import BudgetSpent, UnreadableEvent
from contemplator_events.redis import drafts
from contemplator_events.redis.log import Charge
from contemplator_events.types.records import Usage
from contemplator_events.types.work import CallFinished, CallStarted, JobStarted, RetryRequested
from tests.support.processes import command, until
from tests.support.sessions import Chat, pi_facts, pi_file

S = "session:s"


@pytest.fixture
def log(client):
    return client._connection.backend.log


@pytest.fixture
def other(connect):
    return connect(key_prefix=secrets.token_hex(4))


def exported(log, *streams):
    return b"".join(transfer.export(log, streams))


def load(client, data):
    return transfer.store(client._connection.backend.log, list(exports.parse(data.splitlines(), "the file")))


def in_redis(log, stream=S):
    return bool(log.store.redis.exists(log.store.key("stream", stream), log.store.key("seen", stream)))


def test_the_commands_round_trip_exactly(env, tmp_path):
    command("ingest", pi_file(tmp_path / "s.jsonl", pi_facts(3)), env=env)
    command("export", "last", "-o", tmp_path / "out.jsonl", env=env)
    text = (tmp_path / "out.jsonl").read_text()
    assert json.loads(text.partition("\n")[0]) == {
        "contemplator_export": 1,
        "stream": "session:s1",
        "events": 8,
    }
    elsewhere = env | {"CONTEMPLATOR_KEY_PREFIX": "elsewhere"}
    assert "imported 8 events" in command("import", "-", input=text, env=elsewhere).stdout
    assert command("export", "--all", env=elsewhere).stdout == text


def test_an_import_keeps_idempotency_and_spend(session, log, other):
    entries = Chat().facts(700).entries  # more than one step of a draft
    session.publish(entries)
    calls = [CallStarted(call=name, run="r", at=0, model="m", reserved=Usage(input=40)) for name in "ab"]
    settled = CallFinished(call="a", at=0, usage=Usage(input=15))
    log.append(S, [JobStarted(run="r", role="observer", at=0, position=1), *calls, settled])
    data = exported(log, S)
    assert [done.new for done in (*load(other, data), *load(other, data))] == [True, False]
    copy = other._connection.backend.log
    assert exported(copy, S) == data
    assert copy.append(S, calls).written == 0
    copy.append(S, [RetryRequested(at=0)], charge=Charge("2026-01-05", 45, session_tokens=100))
    with pytest.raises(BudgetSpent):
        copy.append(S, [RetryRequested(at=0)], charge=Charge("2026-01-05", 1, session_tokens=100))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"parent":"e1"', b'"parent":"zz"', "event 4 of session:b is damaged"),
        (b'"id":"e2","parent":"e1"', b'"id":"e1"', "event 4 of session:b repeats event 3"),
        (b'"v":2', b'"v":99', "upgrade"),
        (b'"contemplator_export": 1', b'"contemplator_export": 2', "upgrade"),
        (b'"session:b"', b'"galaxy:b"', "upgrade"),
        (b'"session:b"', b'"session:a"', "given twice"),
        (b'"events": 4', b'"events": 5', "cut short"),
        (b'"events": 4', b'"events": 3', "line 10 should be the header"),
    ],
)
def test_one_bad_stream_stores_nothing_of_the_file(client, log, other, old, new, message):
    for name in "ab":
        client.session(name).publish(Chat().facts(1).entries)
    with pytest.raises(Error, match=message):
        load(other, exported(log, "session:a") + exported(log, "session:b").replace(old, new))
    assert other._connection.backend.store.redis.keys(other._connection.backend.store.key("*")) == []


def test_a_project_round_trips_through_the_archive_and_an_export(client, log, other, tmp_path):
    client.project(tmp_path).remember("Use uv run.", pinned=True)
    shutil.rmtree(tmp_path / ".pi")
    [stream] = archiving.archive_idle(log, days=0)
    load(other, exported(log, stream))
    assert exported(other._connection.backend.log, stream) == exported(log, stream)
    assert [note.text for note in other.project(tmp_path).notes()] == ["Use uv run."]


def test_an_import_never_overwrites(session, log, other):
    session.publish(Chat().user("theirs").entries)
    other.session("s").publish(Chat().user("mine").entries)
    with pytest.raises(BadInput, match="already here"):
        load(other, exported(log, S))
    with drafts.Draft(
        other._connection.backend.store, S
    ) as late:  # as if the session had appeared after the check
        late.add(log.read(S).events, [])
        assert not drafts.install(other._connection.backend.store, "create", [late])
    assert "mine" in other.session("s").render()


def test_an_unreadable_event_is_exported_and_archived_as_it_is(session, log):
    session.publish(Chat().user("x").entries)
    log.store.redis.xadd(log.store.key("stream", S), {"e": '{"type":"from_the_future","v":1}'}, "0-4")
    before = exported(log, S)
    assert archiving.archive(log, S)
    with pytest.raises(UnreadableEvent, match=r"event 4 of session:s .* upgrade"):
        session.render()
    assert b"from_the_future" in before == exported(log, S)


@pytest.mark.parametrize("use", ["read", "append"])
def test_an_archived_session_comes_back_on_use(session, log, use):
    entries = Chat().facts(2).entries
    session.publish(entries[:2])
    before = log.read(S)
    assert archiving.archive_idle(log, days=1) == []
    assert archiving.archive_idle(log, days=0) == [S]
    assert not in_redis(log)
    if use == "append":
        assert session.publish(entries[2:]) == 2
    after = log.read(S)
    assert (after.epoch, after.events[: before.length]) == (before.epoch, before.events)
    assert log.append(S, [session._stream.projector._state.opened]).written == 0


def test_archiving_loses_no_append_that_races_with_it(session, log):
    entries = Chat().facts(60).entries
    writer = threading.Thread(target=lambda: [session.publish([entry]) for entry in entries])
    session.publish(entries[:1])
    stale = log.read(S)
    session.publish(entries[1:2])
    assert not log.archive.put(S, stale.epoch, stale.events)
    writer.start()
    while writer.is_alive():
        archiving.archive(log, S)
    assert [memory.text for memory in session.memories()] == [entry.text for entry in entries]
    archiving.archive(log, S)
    assert len(log.archive.files(S)) == 1


@pytest.mark.parametrize(("harm", "message"), [("remove", "cannot read"), ("truncate", "is damaged")])
def test_a_missing_archive_is_an_error_and_never_an_empty_session(session, log, harm, message):
    session.publish(Chat().user("precious").entries)
    archiving.archive(log, S)
    [file] = log.archive.files(S)
    data = file.read_bytes()
    file.unlink() if harm == "remove" else file.write_bytes(data[:-5])
    for use in (session.render, lambda: session.publish(Chat(prefix="n").user("new").entries)):
        with pytest.raises(Unavailable, match=f"session:s is archived, and .*{message}"):
            use()
    file.write_bytes(data)
    assert "precious" in session.render()


def test_workers_archive_and_bring_back_for_a_client_that_cannot_see_the_folder(own_fleet, connect, tmp_path):
    client = connect(key_prefix=own_fleet.prefix)
    client.session("s").publish(Chat().user("precious").entries)
    own_fleet(archive_dir=tmp_path / "theirs", archive_after_days=1 / 86_400)
    until(
        lambda: not in_redis(client._connection.backend.log) and client._connection.backend.schedule.workers()
    )
    assert "precious" in client.session("s").render()


def test_the_embedded_runtime_archives_by_itself_and_still_lists_the_session(env, tmp_path):
    env = env | {"CONTEMPLATOR_ARCHIVE_AFTER_DAYS": "0.00001"}
    command("ingest", pi_file(tmp_path / "s.jsonl", pi_facts(1)), env=env)
    until(lambda: "1 stream in" in command("doctor", env=env).stdout)
    assert "4 events  /project  FACT_000" in command("sessions", env=env).stdout
    shutil.move(tmp_path / "home/archive", tmp_path / "away")
    assert "4 events    (archived" in command("sessions", env=env).stdout
    shutil.move(tmp_path / "away", tmp_path / "home/archive")
    assert "FACT_000" in command("view", "last", env=env).stdout
