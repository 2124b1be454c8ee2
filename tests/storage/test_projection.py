"""The projection on disk always gives what a fold from zero gives, and holds nothing that was erased."""

import gc
import json
import os
import random
import re
import shutil
import signal
import sqlite3
from contextlib import closing, suppress
from unittest import mock

import pytest

from contemplator.core.due import due
from contemplator.core.ledger import branches
from contemplator.core.ledger.ledger import Ledger, apply
from contemplator.core.render import recall
from contemplator.core.render.render import render
from contemplator.core.reports import status, views
from contemplator.core.search.session import search_conversation, search_memories
from contemplator.engine import projecting
from contemplator.formats.pi import reader
from contemplator.hosts.bridge import protocol
from contemplator.hosts.bridge.attachment import Attachment
from contemplator.operations import deletion, redaction
from contemplator.storage.projection import folder, paged, tables
from contemplator.storage.projection import projector as projector_module
from contemplator.storage.projection.projector import SessionProjector
from contemplator.storage.projector import Projector
from contemplator_events import codec, exports
from contemplator_events.errors import Unavailable
from contemplator_events.types.conversation import LeafMoved, MemoryRetracted
from contemplator_events.types.results import EntryEdited
from tests.core.test_ledger_properties import simulate
from tests.support.processes import ROOT, command, until
from tests.support.sessions import Chat, pi_custom, pi_facts, pi_file, pi_message

STREAM = "session:s"
QUERIES = ("words", "seen e7 e30", "summary", "the test fails")


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    """So that a short session is stored as a long one is."""
    monkeypatch.setattr(paged, "PAGE_ITEMS", 3)
    monkeypatch.setattr(paged, "MIN_ITEMS", 3)
    monkeypatch.setattr(tables, "BATCH_ROWS", 4)
    monkeypatch.setattr(branches, "CHECKPOINT_ENTRIES", (2, 6))
    monkeypatch.setattr(projector_module, "FEW_EVENTS", 0)


@pytest.fixture
def backend(client, monkeypatch):
    """Builds happen when a test says so, in its own process."""
    monkeypatch.setattr(folder.Projections, "_start_builder", lambda _: None)
    return client._connection.backend


def build(backend, stream=STREAM, file=""):
    backend.projections.request(stream)
    projecting.build(backend.projections, stream, str(file))


def files(backend, pattern="*.db"):
    return list((backend.settings.home / "projections").rglob(pattern))


def picture(projector):
    with projector.read() as ledger:
        branch, text = ledger.current(), render(ledger, ledger.leaf, 700).text
        ids = [
            *re.findall(r"^\[(\w{12})\]", text, re.M)[:5],
            *list(ledger.memories)[-3:],
            *list(ledger.nodes)[:2],
        ]
        return {
            "render": (text, render(ledger, ledger.leaf).text),
            "due": due(ledger, 10),
            "status": status.summarize(ledger, 10),
            "views": [views.view(ledger, form) for form in views.FORMS],
            "memories": recall.all_memories(ledger, branch),
            "recall": [recall.recall(ledger, branch, id) for id in ids],
            "search": [[line.id for line in search_memories(ledger, branch, query, 9)] for query in QUERIES],
            "entries": [
                [node.id for node in search_conversation(ledger, branch, query, 9)] for query in QUERIES
            ],
        }


def from_zero(backend, stream=STREAM):
    with mock.patch.object(branches, "CHECKPOINT_ENTRIES", (10**9,)):  # so each branch starts at the root
        return picture(Projector(backend.log, stream, Ledger, apply))


def cold(backend, stream=STREAM):
    return SessionProjector(backend.log, stream, backend.projections)


def build_and_be_killed(backend, rows):
    """A forked builder gets SIGKILL as it writes that many objects. True if it did not finish first."""
    if pid := os.fork():
        return os.waitpid(pid, 0)[1] == signal.SIGKILL
    put, left = tables.Tables.put_object, iter(range(rows))

    def put_or_die(self, *row):
        self._db.execute("PRAGMA cache_size = 1")  # so that the unfinished transaction reaches the disk
        put(self, *row)
        if next(left, None) is None:
            os.kill(os.getpid(), signal.SIGKILL)

    try:
        tables.Tables.put_object = put_or_die
        build(backend)
    finally:
        os._exit(0)


@pytest.mark.parametrize("seed", range(8))
def test_a_projection_equals_a_fold_from_zero(seed, backend, monkeypatch):
    rng, stored, warm, used = random.Random(seed), 0, cold(backend), 0
    secrets = iter(["words words words words words words", "summary 0.1", "seen 0.2", "seen 0.3"])
    for step, history in enumerate(simulate(seed, edits=True)):
        if step % 7 != 6:
            continue
        backend.log.append(STREAM, history.events[stored:], mark=False)
        stored = len(history.events)
        match rng.choice(["build"] * 5 + ["nothing", "nothing", "redact", "upgrade"]):
            case "build":
                build(backend)
            case "redact" if secret := next(secrets, ""):
                redaction.redact(backend, secret)
            case "upgrade":
                monkeypatch.setattr(folder, "VERSION", f"v{step}")
        expected, fresh = from_zero(backend), cold(backend)
        assert picture(fresh) == expected
        assert picture(warm) == expected  # it reads an earlier generation, or a file that is gone
        used += bool(fresh.snapshot)
        warm = rng.choice([warm, fresh])
    assert used


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("seed", range(2))
def test_a_kill_in_mid_write_loses_only_that_step(seed, backend):
    *_, history = simulate(seed)
    events, rng = history.events, random.Random(seed)
    for start in range(0, len(events) - 30, 30):
        backend.log.append(STREAM, events[start : start + 30], mark=False)
        assert build_and_be_killed(backend, rng.randrange(8))
        projector = cold(backend)
        assert picture(projector) == from_zero(backend)
        assert bool(projector.snapshot) == bool(start)
        del projector
        gc.collect()  # a forked process must not inherit an open database
        build(backend)
        gc.collect()


def test_every_kind_of_event_survives(backend):
    with (ROOT / "tests/golden/release-1/export.jsonl").open("rb") as file:
        streams = [each for each in exports.parse(file, "golden") if each.stream.startswith("session:")]
    assert streams
    for exported in streams:
        events = list(map(codec.decode, exported.events))
        for start in range(0, len(events), 25):
            backend.log.append(exported.stream, events[start : start + 25], mark=False)
            if start + 25 < len(events):
                build(backend, exported.stream)
        projector = cold(backend, exported.stream)
        assert picture(projector) == from_zero(backend, exported.stream)
        assert bool(projector.snapshot) == (len(events) > 25)


def test_a_cold_start_reads_only_what_it_shows(backend, session, monkeypatch):
    monkeypatch.setattr(paged, "PAGE_ITEMS", 16)
    session.publish(Chat().facts(1500).entries)
    build(backend)
    reads, read = [], tables.Tables.get_object
    monkeypatch.setattr(tables.Tables, "get_object", lambda *given: reads.append(1) or read(*given))
    with cold(backend).read() as ledger:
        assert "FACT_1499" in render(ledger, ledger.leaf, 1000).text
        assert search_conversation(ledger, ledger.current(), "FACT_007", 1)[0].id == "e15"
    assert 0 < len(reads) < 3000  # of 6,000 entries and lines


def test_a_near_move_loads_from_a_checkpoint_and_a_far_one_folds_the_log(backend, session, monkeypatch):
    monkeypatch.setattr(paged, "PAGE_ITEMS", 16)
    monkeypatch.setattr(branches, "CHECKPOINT_ENTRIES", (10, 40))
    chat = Chat().facts(300)
    for count in (400, 600):  # the builder has to bring the checkpoints along
        session.publish(chat.entries[:count])
        build(backend)
    with cold(backend).read() as ledger:
        old_memory = ledger.nodes["e3"].entry.digest_id
    loaded, load, decoded, decode = [], tables.Tables.get_object, [], codec.decode
    monkeypatch.setattr(tables.Tables, "get_object", lambda *given: loaded.append(1) or load(*given))
    monkeypatch.setattr(codec, "decode", lambda data: decoded.append(1) or decode(data))
    for event, is_near in (
        (LeafMoved(leaf="e596"), True),
        (LeafMoved(leaf="e600"), True),
        (MemoryRetracted(id=old_memory), True),
        (EntryEdited(anchor="e600", target="e597", at=0), True),
        (LeafMoved(leaf="e570"), True),
        (LeafMoved(leaf="e400"), False),
    ):
        backend.log.append(STREAM, [event], mark=False)
        del loaded[:], decoded[:]
        with cold(backend).read() as ledger:
            assert search_memories(ledger, ledger.current(), "FACT_007", 1)
        assert 0 < len(loaded) < 300, event  # of 1,200 entries and lines
        assert (len(decoded) == 1) == is_near, event
        build(backend)


@pytest.mark.parametrize(
    "damage",
    [
        "truncate",
        "UPDATE ledger_objects SET data = replace(data, 'port', 'sort')",
        "DELETE FROM ledger_objects WHERE number % 5 = 0",
        "UPDATE ledger_items SET data = '0'",
        "DROP TABLE entries_texts",
    ],
)
def test_a_damaged_projection_is_thrown_away(backend, session, damage):
    session.publish(Chat().facts(20).entries)
    build(backend)
    gc.collect()
    [path] = files(backend)
    if damage == "truncate":
        os.truncate(path, 5000)
    else:
        with closing(sqlite3.connect(path)) as db, db:
            db.execute(damage)
    projector = cold(backend)
    with suppress(Unavailable):  # one request may fail, and none gives a wrong answer
        assert picture(projector) == from_zero(backend)
    assert picture(projector) == from_zero(backend)
    assert not path.exists()


def test_a_log_that_lost_its_end_and_went_on_is_noticed(backend, session):
    session.publish(Chat().facts(5).entries)
    build(backend)
    key, redis = backend.store.key("stream", STREAM), backend.store.redis
    rows = redis.xrange(key)
    redis.delete(key)
    for row_id, fields in rows:
        changed = fields[b"e"].replace(b"Understood", b"Refused") if row_id == rows[-1][0] else fields[b"e"]
        redis.xadd(key, {"e": changed}, id=row_id)
    assert "Refused" in picture(cold(backend))["render"][1]


def test_a_folder_that_others_can_write_is_not_used(backend, session):
    session.publish(Chat().facts(5).entries)
    build(backend)
    (backend.settings.home / "projections").chmod(0o777)
    assert backend.projections.open(STREAM) is None


@pytest.mark.parametrize(
    "erase",
    [
        lambda backend: redaction.redact(backend, "QuokkaJumping_xylophones"),
        lambda backend: deletion.delete(backend, "s"),
        lambda backend: deletion.clear(backend, [], ["s"]),
    ],
    ids=["redact", "delete", "delete all"],
)
def test_erasing_reaches_split_and_stemmed_words(backend, client, erase):
    def holding():
        paths = (path for path in backend.settings.home.rglob("*") if path.is_file())
        return [path for path in paths if re.search(rb"(?i)quokka|xylophon", path.read_bytes())]

    client.session("s").publish(Chat().user("the word is QuokkaJumping_xylophones").facts(5).entries)
    client.session("other").publish(Chat().facts(5).entries)
    build(backend)
    build(backend, "session:other")
    reader = cold(backend)
    picture(reader)
    [path] = {path.parent for path in holding()}
    shutil.copytree(path.parent, path.parent.with_name("under-another-address"))
    assert not erase(backend).remaining
    assert not holding()
    assert len(files(backend)) == 1
    assert "Quokka" not in str(picture(reader))


def test_uninstall_removes_the_projections(backend, session, env, tmp_path):
    session.publish(Chat().facts(5).entries)
    build(backend)
    env = {name: value for name, value in env.items() if not name.startswith("XDG_")} | {
        "HOME": str(tmp_path)
    }
    command("uninstall", "--yes", "--keep-data", env=env)
    assert files(backend)
    command("uninstall", "--yes", env=env)
    assert not (backend.settings.home / "projections").exists()


def test_a_long_session_is_projected_in_the_background_and_kept_level(client, monkeypatch):
    monkeypatch.setattr(projector_module, "MIN_EVENTS", 20)
    monkeypatch.setattr(projector_module, "MAX_LAG_EVENTS", 10)
    backend, session, chat = client._connection.backend, client.session("s"), Chat().facts(5)

    def projected():
        backend.projections._start_builder()  # one that was ending may have missed the request
        return (found := backend.projections.open(STREAM)) and len(found[1].ledger.nodes)

    session.publish(chat.entries)
    assert not files(backend, "*")
    for entries in (30, 50):
        session.publish(chat.facts(10).entries)
        until(lambda entries=entries: projected() == entries)
    assert picture(cold(backend)) == from_zero(backend)


def attach(connect, backend, path):
    """As a new bridge does it."""
    connection = connect(key_prefix=backend.store.prefix, project_memory=False)._connection
    params = {"protocol": 1, "header": reader.read_header(path), "file": str(path), "cwd": str(path.parent)}
    attached = Attachment(connection, protocol.Initialize.model_validate(params))
    attached.sync(protocol.Sync(leaf=attached.last_in_file))
    return attached


def compaction(id, parent, summary):
    fields = {"summary": summary, "firstKeptEntryId": parent, "details": {"type": "contemplator"}}
    return {"type": "compaction", "id": id, "parentId": parent, **fields}


def test_a_resume_reads_only_the_tail_of_the_file(backend, connect, tmp_path, monkeypatch):
    entries = pi_facts(20)
    entries += [
        compaction("c1", entries[-1]["id"], "A quokka summary"),
        pi_message("a", "c1", "user", "Go on"),
    ]
    path = pi_file(tmp_path / "s.jsonl", entries, id="s")
    attach(connect, backend, path)
    tail = [pi_custom("x", "a", "other", {}), pi_message("b", "x", "assistant", "Said while we were away")]
    with path.open("a") as file:
        file.write('{"torn\n' + "".join(json.dumps(entry) + "\n" for entry in tail))
    build(backend, file=path)
    assert not any(b"quokka" in each.read_bytes() for each in files(backend, "*.db*"))

    monkeypatch.setattr(reader, "read", None)
    attached = attach(connect, backend, path)
    assert (attached.bookmark.last, attached.last_in_file) == ("a", "b")
    assert attached.last_compaction.summary == "A quokka summary"
    assert attached.offers.is_ours("A quokka summary")
    with attached.live.reading() as (_, branch, _):
        assert [node.id for node in branch.path[-3:]] == [entries[-3]["id"], "a", "b"]


@pytest.mark.parametrize(
    "change",
    [
        lambda entries: [*entries[:4], pi_message("new", entries[3]["id"], "user", "Inserted"), *entries[4:]],
        lambda entries: [*entries, pi_message("new", "missing", "user", "An orphan")],
    ],
    ids=["edited", "orphan"],
)
def test_a_file_that_has_changed_or_needs_mending_is_read_whole(backend, connect, tmp_path, change):
    path = pi_file(tmp_path / "s.jsonl", pi_facts(20), id="s")
    attach(connect, backend, path)
    build(backend, file=path)
    pi_file(path, change(pi_facts(20)), id="s")
    attached = attach(connect, backend, path)
    assert attached.bookmark.offset == 0
    assert attached.live.session.recall("new").sources
