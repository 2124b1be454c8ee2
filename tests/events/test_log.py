"""The log's contract, on fakeredis and on a real server."""

import json
import secrets
import time

import fakeredis
import pytest

from contemplator_events import codec, schema
from contemplator_events.errors import (
    BudgetSpent,
    Deleted,
    LeaseLost,
    StreamRebuilt,
    Unavailable,
    UnreadableEvent,
)
from contemplator_events.redis.archive import Archive
from contemplator_events.redis.log import Charge, Log
from contemplator_events.redis.schedule import Schedule
from contemplator_events.redis.store import Store
from contemplator_events.types.conversation import LeafMoved, MemoryRetracted
from tests.support.processes import ROOT, RedisServer, free_port, until

S = "session:s"


@pytest.fixture(params=["fake", "real"])
def store(request):
    if request.param == "fake":
        return Store(fakeredis.FakeRedis(), "p")
    return Store.open(request.getfixturevalue("redis_server").url, secrets.token_hex(4))


@pytest.fixture
def log(store, tmp_path):
    return Log(store, Archive(store, tmp_path))


@pytest.fixture
def schedule(store):
    return Schedule(store, "q")


def retraction(number):
    return MemoryRetracted(id=f"{number:012x}")


def test_appending_twice_changes_nothing(log):
    events = [retraction(1), retraction(2), retraction(1)]
    assert log.append(S, events).written == 2
    assert log.append(S, events).written == 0
    assert list(map(codec.decode, log.read(S).events)) == events[:2]
    assert list(map(codec.decode, log.read(S, after=1).events)) == events[1:2]


def test_an_append_to_a_rebuilt_stream_is_refused(log, store):
    epoch = log.append(S, [retraction(1)]).epoch
    store.redis.delete(*store.redis.keys(store.key("*")))
    with pytest.raises(StreamRebuilt):
        log.append(S, [retraction(2)], epoch=epoch)
    assert log.append(S, [retraction(1)]).epoch != epoch


def test_a_worker_whose_lease_expired_cannot_append(log, schedule):
    first = schedule.take(S, "observer", ttl=30)
    second = until(lambda: schedule.take(S, "observer", ttl=60_000))
    assert not schedule.renew(first, 60_000)
    schedule.release(first)
    assert schedule.take(S, "observer", ttl=60_000) is None
    with pytest.raises(LeaseLost):
        log.append(S, [retraction(1)], lease=first)
    assert log.append(S, [retraction(1)], lease=second).written == 1


@pytest.mark.parametrize("limit", [{"daily_tokens": 100}, {"session_tokens": 100}, {"session_usd": 1.0}])
def test_a_reservation_past_a_limit_stores_and_counts_nothing(log, limit):
    charge = Charge("2026-01-05", 60, 0.6, **limit)
    log.append(S, [retraction(1)], charge=charge)
    log.append(S, [retraction(1)], charge=charge)  # a repeat is not charged
    with pytest.raises(BudgetSpent):
        log.append(S, [retraction(2)], charge=charge)
    assert (log.spent_on("2026-01-05"), log.read(S).length) == (60, 1)
    log.append(S, [retraction(3)], charge=Charge("2026-01-05", -30, -0.3))
    assert log.append(S, [retraction(2)], charge=charge).written == 1


def test_a_mark_is_cleared_only_if_the_stream_has_not_grown(log, schedule):
    log.append(S, [retraction(1)], queue="q")
    stale = schedule.mark_of(S)
    log.append(S, [retraction(2)])
    schedule.settle(S, stale, None)
    assert schedule.claim(60_000)[0] == [S]
    schedule.settle(S, schedule.mark_of(S), None)
    assert schedule.claim(60_000) == ([], None)


def test_a_claimed_stream_comes_back_if_its_message_is_lost(log, schedule):
    log.append(S, [retraction(1)], queue="q")
    assert schedule.claim(20)[0] == [S]
    time.sleep(0.03)
    assert schedule.claim(60_000)[0] == [S]
    assert schedule.claim(60_000)[0] == []


def test_a_deleted_stream_leaves_the_schedule_and_refuses_appends(log, schedule):
    for stream in (S, "session:other"):
        log.append(stream, [retraction(1)], queue="q")
        schedule.offer(stream, "observer", 60_000)
    log.delete(S)
    assert (schedule.claim(1000)[0], len(schedule.waiting())) == (["session:other"], 1)
    with pytest.raises(Deleted):
        log.append(S, [retraction(1)])


def test_a_stream_is_due_only_in_its_latest_clients_queue(log, store, schedule):
    log.append(S, [retraction(1)], queue="q")
    log.append(S, [retraction(2)], queue="other")
    assert schedule.claim(1000)[0] == []
    assert Schedule(store, "other").claim(1000)[0] == [S]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ('{"type":"leaf_moved","v":2}', "upgrade"),
        ('{"type":"not_invented_yet","v":1}', "upgrade"),
        ('{"type":"leaf_moved","v":1,"leaf":5}', "damaged: leaf"),
        ('{"type":"leaf_moved","v":1,"novelty":5}', "novelty.*upgrade"),
        ('{"type":"leaf_mo', "damaged"),
        ("[]", "damaged"),
    ],
)
def test_an_unreadable_event_says_why(data, message):
    with pytest.raises(UnreadableEvent, match=message):
        codec.decode(data)


def test_an_older_event_is_upcast_on_read(monkeypatch):
    monkeypatch.setitem(
        codec.UPCASTERS, ("leaf_moved", 0), lambda old: {"type": old["type"], "leaf": old["to"]}
    )
    assert codec.decode('{"type":"leaf_moved","v":0,"to":"e1"}') == LeafMoved(leaf="e1")


def test_the_committed_schema_is_current():
    assert json.loads((ROOT / "events/schema.json").read_text()) == json.loads(schema.schema()), (
        "run `make schema`"
    )


def test_an_unreachable_server_is_named_without_its_password():
    port = free_port()
    with pytest.raises(Unavailable, match=f"cannot reach Redis at redis://127.0.0.1:{port}") as raised:
        Store.open(f"redis://me:hunter2@127.0.0.1:{port}", "p").check()
    assert "hunter2" not in str(raised.value)


def test_a_cluster_is_refused_by_name(tmp_path):
    server = RedisServer(tmp_path, "--cluster-enabled", "yes", "--cluster-port", str(free_port()))
    try:
        with pytest.raises(Unavailable, match="Redis Cluster"):
            Store.open(server.url, "p").check()
    finally:
        server.kill()
