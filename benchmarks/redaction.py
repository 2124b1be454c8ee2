"""Cleaning: how its time grows on awkward texts, and what it takes out of real sessions.

python -m benchmarks.redaction [FOLDER...]
"""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from contemplator.core.text.clean import clean
from contemplator_events.erasure import REDACTED

SIZES = (250_000, 1_000_000)
REPEATED = (
    "An ordinary sentence about a key and a token. ",
    "token=",
    "token=a(",
    "password='",
    "DB_PASS=notreal42\n",
    "key",
    "--password ",
    "curl -x ",
    "mysql -u ",
    "://a:b",
    "cookie: a",
    "eyJaaaaaaaaa-AKIA" + "FAKE" * 4 + "-",
    "-----BEGIN PRIVATE KEY-----\n" + "A" * 20 + "\n",
    "\x1b[0;",
    "data:image/",
    " ",
)


def seconds(text: str) -> float:
    start = time.process_time()
    clean(text)
    return time.process_time() - start


def strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def texts(folder: Path) -> Iterator[str]:
    for path in sorted(folder.glob("**/*.jsonl")):
        for line in path.read_bytes().splitlines():
            yield from strings(json.loads(line))


def main() -> None:
    clean("The first call compiles the patterns.")
    print(f"{'Repeated text':<40}" + "".join(f"{size:>12,}" for size in SIZES))
    for unit in REPEATED:
        times = (seconds(unit * (size // len(unit))) for size in SIZES)
        print(f"{ascii(unit)[:38]:<40}" + "".join(f"{taken:>11.3f}s" for taken in times))
    for folder in map(Path, sys.argv[1:]):
        added = [clean(text).count(REDACTED) - text.count(REDACTED) for text in texts(folder)]
        print(f"{folder.name}: {sum(added)} redactions, in {sum(map(bool, added))} of {len(added):,} texts")


if __name__ == "__main__":
    main()
