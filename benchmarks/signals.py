"""How many looping and healthy runs get a signal, beside the rule of four identical steps in a row."""

import os
import tempfile
from itertools import groupby
from pathlib import Path
from unittest.mock import patch

import contemplator
from benchmarks.table import Row, print_table, without_data
from contemplator.formats import known
from tests.support.processes import DATA, RedisServer, environment

RUNS = DATA / "agent-runs"


def rows():
    if not RUNS.is_dir():
        return [without_data("Signals")]
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.dict(os.environ, environment(Path(folder)), clear=True),
    ):
        server = RedisServer(Path(folder))
        try:
            with contemplator.connect(server.url) as client:
                return [
                    _row(client, "looping", "at least 8 of 10", lambda share: share >= 8 / 10),
                    _row(client, "healthy", "at most 2 of 75", lambda share: share <= 2 / 75),
                ]
        finally:
            server.kill()


def _row(client, kind, target, meets):
    files = sorted((RUNS / kind).glob("*.jsonl"))
    flagged = sum(any(memory.kind == "signal" for memory in client.ingest(file).memories()) for file in files)
    return Row(
        f"Signals: {kind} runs flagged",
        f"{flagged} of {len(files)}",
        f"{sum(map(_has_four_identical_steps, files))} (four identical steps in a row)",
        target,
        meets(flagged / len(files)),
    )


def _has_four_identical_steps(file):
    """A step is a call with its result."""
    calls, steps = {}, []
    for entry in known.read(file, print).entries:
        calls |= {call.id: (call.name, call.arguments) for call in entry.calls}
        if entry.role == "tool":
            steps.append((calls.get(entry.call_id), entry.text))
    return any(len(list(same)) >= 4 for _, same in groupby(steps))


if __name__ == "__main__":
    print_table(rows())
