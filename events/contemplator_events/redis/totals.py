"""Running totals of the work under one key prefix. The append that records a fact also counts it."""

import json
from collections.abc import Iterable, Mapping

from contemplator_events.redis.store import Store
from contemplator_events.types.records import Event, Usage
from contemplator_events.types.work import JobFailed, JobFinished

Totals = Mapping[tuple[str, ...], int]
"""By what is counted, followed by its labels."""


def of_jobs(role: str, events: Iterable[Event]) -> Totals:
    for event in events:
        if isinstance(event, JobFinished):
            return {("jobs", role): 1}
        if isinstance(event, JobFailed):
            return {("retries", role, event.kind): 1}
    return {}


def of_call(role: str, model: str, usage: Usage) -> Totals:
    return {
        ("calls", role, model): 1,
        ("tokens", role, model, "input"): usage.input,
        ("tokens", role, model, "output"): usage.output,
        ("micro_usd", role, model): round(usage.usd * 1e6),
    }


def encode(totals: Totals) -> str:
    return "".join(f"{number} {json.dumps(name)}\n" for name, number in totals.items())


def read(store: Store) -> Totals:
    stored = store.run(lambda client: client.hgetall(store.key("totals")))
    return {tuple(json.loads(name)): int(number) for name, number in stored.items()}
