"""Seeded filler for where the words do not matter, and the Redis that benchmarks run on."""

import itertools
import random
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.processes import RedisServer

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


@contextmanager
def durable_redis():
    with tempfile.TemporaryDirectory() as folder:
        server = RedisServer(Path(folder), *DURABLE)
        try:
            yield server
        finally:
            server.kill()
