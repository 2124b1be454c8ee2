"""Seeded sessions of any length, with memories, summaries, branches and compactions."""

import hashlib
import itertools
import random
import tempfile
from contextlib import contextmanager
from pathlib import Path

from contemplator.core.due import old_pool
from contemplator.core.render import render
from contemplator_events.types.conversation import CompactionRecorded, LeafMoved, SessionOpened
from contemplator_events.types.opinion import ContemplationRecorded
from tests.support.processes import RedisServer
from tests.support.sessions import Chat, History

SIZES = (1000, 10_000, 100_000)
DURABLE = ("--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-percentage", "0")

_SYLLABLES = [
    "ba",
    "con",
    "de",
    "fi",
    "ga",
    "ho",
    "in",
    "ka",
    "lo",
    "mu",
    "ne",
    "or",
    "pre",
    "ra",
    "se",
    "ti",
    "un",
    "ve",
]
WORDS = ["".join(parts) for length in (2, 3, 4) for parts in itertools.product(_SYLLABLES, repeat=length)][
    :20_000
]
random.Random(0).shuffle(WORDS)
_ZIPF = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def words(rng, count):
    """Word frequencies follow Zipf's law, as in real text."""
    return " ".join(rng.choices(WORDS, cum_weights=_ZIPF, k=count))


def turn(chat, rng, size=80):
    if rng.random() < 0.1:
        chat.user(words(rng, 15))
    if rng.random() < 0.3:
        path = f"src/{words(rng, 1)}.py"
        return chat.tool(
            "edit",
            "Edited.",
            said=words(rng, 10),
            path=path,
            oldText=words(rng, size // 2),
            newText=words(rng, size // 2),
        )
    return chat.tool("bash", words(rng, size), said=words(rng, 10), command=words(rng, 5))


def history(size):
    """One observation for five entries, summaries that hold the pool at its target, a short branch that
    is left every 500 entries, and twenty compactions.
    """
    rng, made = random.Random(size), History()
    ledger = made.ledger
    made.add(SessionOpened(at=0))
    for block in itertools.count():
        chat = Chat(ledger.leaf.id if ledger.leaf else None, f"b{block}-")
        while len(chat.entries) < 50:
            turn(chat, rng)
        made.publish(chat.entries)
        ids = [entry.id for entry in chat.entries]
        cited = dict.fromkeys([*ids[::5], *(entry.id for entry in chat.entries if entry.role == "user")])
        made.observe(ids, *((words(rng, 12), id) for id in cited))
        _summarize(made, rng)
        made.add(ContemplationRecorded(anchor=ids[-1], at=0, outcome="silence"))
        if len(ledger.nodes) >= size:
            break
        if block % 10 == 9:
            made.publish(turn(Chat(ids[-1], f"side{block}-"), rng).entries)
            made.add(LeafMoved(leaf=ids[-1]))
        if block % max(size // 1000, 1) == 0:
            text, cap = render.render(ledger, ledger.leaf).text, ledger.settings(ledger.current()).cap
            fields = {"leaf": ids[-1], "position": ledger.position, "cap": cap, "renderer": render.VERSION}
            made.add(CompactionRecorded(at=0, sha256=hashlib.sha256(text.encode()).hexdigest(), **fields))
    return made


def _summarize(made, rng):
    branch = made.ledger.current()
    settings = made.ledger.settings(branch)
    while old_pool(branch, settings)[1] > settings.old_pool:
        oldest = sorted(
            branch.pool.summarizable(), key=lambda line: (line.memory.kind == "summary", line.sort_key)
        )
        pool = old_pool(branch, settings)[0]
        made.summarize(
            branch.leaf.id, words(rng, 12), [line.id for line in oldest if line.sort_key < pool][:6]
        )
        branch = made.ledger.current()


def store(client, name, made):
    for start in range(0, len(made.events), 2000):
        client._connection.backend.log.append(
            f"session:{name}", made.events[start : start + 2000], mark=False
        )


@contextmanager
def durable_redis():
    with tempfile.TemporaryDirectory() as folder:
        server = RedisServer(Path(folder), *DURABLE)
        try:
            yield server
        finally:
            server.kill()
