"""Sessions of any length with real text: the two public Pi sessions, repeated under new ids.

The memory is made up: one observation for five entries, of its source's first words, and summaries that hold the
pool near its target. A short branch is left every 500 entries, and there is a compaction every 1,000.
"""

import hashlib
import itertools
import json
from collections import deque
from functools import cache

from contemplator.core.ledger.tree import whole_text
from contemplator.core.render.render import VERSION
from contemplator.formats.pi import mirror, reader
from contemplator_events.ids import fingerprint
from contemplator_events.types.conversation import CompactionRecorded, LeafMoved, SessionOpened
from contemplator_events.types.opinion import ContemplationRecorded
from contemplator_events.types.records import MemoryRecord
from contemplator_events.types.results import ObservationsRecorded, SummariesRecorded
from tests.support.processes import DATA
from tests.support.sessions import START, History, pi_custom, pi_text

CHUNK_ENTRIES = 50
POOL_MEMORIES = 400
START_MS = int(START.timestamp() * 1000)


@cache
def originals():
    """Each entry of the real sessions, as it is recorded and as Pi wrote it."""
    found = []
    for path in sorted(DATA.glob("pi-sessions/*.jsonl")):
        nodes = History.of_file(path).ledger.nodes
        raws = reader.read(path, print).entries
        found += [(nodes[raw["id"]].entry, raw) for raw in raws if raw["id"] in nodes and "message" in raw]
    return found


def talk():
    """The real requests and the real answers alone, in turn."""
    requests = [pair for pair in originals() if pair[0].role == "user"]
    answers = [
        pair for pair in originals() if pair[0].role == "assistant" and pair[0].text and not pair[0].calls
    ]
    return [pair for turn in zip(requests, answers, strict=False) for pair in turn]


def events(size, *, observed=True, cwd="", skip=0, real=None):
    """A session's events, each with its entry in Pi's file or None.

    It repeats the `real` entries, by default all, and starts after the first `skip` of them.
    """
    yield SessionOpened(at=START_MS, cwd=cwd, host="pi"), None
    chunk, pool, parent, position = [], deque(), None, 1
    copied = itertools.islice(itertools.cycle(real or originals()), skip, skip + size)
    for number, (original, raw) in enumerate(copied, 1):
        entry = _copy(original, f"{number:08x}", parent, START_MS + 20_000 * number)
        made, parent = [(entry, raw | {"id": entry.id})], entry.id
        chunk.append(entry)
        if number % 500 == 275:
            made += [
                (_copy(original, f"side{number}", parent, entry.at), None),
                (LeafMoved(leaf=parent), None),
            ]
        if number % CHUNK_ENTRIES == 0 and observed:
            for result in _memory(chunk[-CHUNK_ENTRIES:], pool):
                name = f"m{position + len(made)}"
                made.append((result, pi_custom(name, None, mirror.CUSTOM_TYPE, mirror.write(result))))
        if number % 1000 == 900:
            made.append(_compaction(chunk, position))
        del chunk[:-200]
        position += len(made)
        yield from made


def store(log, name, size, file=None, **options):
    """Put a session in the log and, if a `file` is given, in Pi's format too. Returns that file's last id."""
    made, last = events(size, **options), None
    if file:
        file.write_text(pi_text([], id=name, cwd=options.get("cwd", "")))
    while batch := list(itertools.islice(made, 2000)):
        log.append(f"session:{name}", [event for event, _ in batch], mark=False)
        if file:
            with file.open("a") as lines:
                for raw in (raw for _, raw in batch if raw):
                    lines.write(json.dumps(raw | {"parentId": last}) + "\n")
                    last = raw["id"]
    return last


def _copy(entry, id, parent, at):
    return entry.model_copy(
        update={"id": id, "parent": parent, "at": at, "digest": fingerprint("digest", id)}
    )


def _memory(chunk, pool):
    def record(text, name, at, **fields):
        words = " ".join(text[:400].split()[:25]) or "Nothing was said."
        return MemoryRecord(id=fingerprint(name), text=words, at=at, tokens=len(words) // 4 + 1, **fields)

    last = chunk[-1]
    observations = [
        record(whole_text(entry), entry.id, entry.at, sources=(entry.id,), basis=basis)
        for index, entry in enumerate(chunk)
        if (basis := "user" if entry.role == "user" else "tool") == "user" or index % 5 == 0
    ]
    covers = tuple(entry.id for entry in chunk)
    yield ObservationsRecorded(anchor=last.id, covers=covers, observations=tuple(observations))
    pool.extend(observations)
    summaries = []
    while len(pool) > POOL_MEMORIES:
        old = [pool.popleft() for _ in range(6)]
        ids = tuple(memory.id for memory in old)
        summaries.append(record(old[0].text, ids[0], old[-1].at, kind="summary", cites=ids, consumes=ids))
    pool.extend(summaries)
    if summaries:
        yield SummariesRecorded(anchor=last.id, summaries=tuple(summaries))
    yield ContemplationRecorded(anchor=last.id, at=last.at, outcome="silence")


def _compaction(chunk, position):
    """Its text is as long as a full render, and is not one."""
    text, last = " ".join(map(whole_text, chunk))[:100_000], chunk[-1]
    fields = {
        "leaf": last.id,
        "first_kept": last.id,
        "position": position,
        "cap": 30_000,
        "renderer": VERSION,
    }
    event = CompactionRecorded(
        at=last.at, sha256=hashlib.sha256(text.encode()).hexdigest(), text=text, **fields
    )
    raw = {"type": "compaction", "id": f"c{position}", "summary": text, "firstKeptEntryId": last.id}
    return event, raw | {"details": {"type": "contemplator"}}
