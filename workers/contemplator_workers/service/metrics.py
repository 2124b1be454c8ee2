"""Prometheus metrics. They are read from Redis, so every worker reports those of the whole fleet."""

from collections.abc import Iterator
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from contemplator import clock
from contemplator.core.settings import ROLES
from contemplator.storage.backend import Backend
from contemplator_events.errors import Error
from contemplator_events.redis import totals
from contemplator_events.types.work import FailureKind

# The name in the totals: the metric, its help, its labels and its unit.
COUNTERS = {
    "jobs": ("jobs", "Jobs that were finished.", ["role"], 1),
    "retries": ("retries", "Attempts that ended with no result, by cause.", ["role", "kind"], 1),
    "calls": ("model_calls", "Model calls that were settled.", ["role", "model"], 1),
    "tokens": ("tokens", "Tokens of settled calls.", ["role", "model", "direction"], 1),
    "micro_usd": ("cost_usd", "Dollars of settled calls, where the price is known.", ["role", "model"], 1e6),
}


class Fleet(Collector):
    """Collects the fleet's metrics from Redis at each scrape."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def collect(self) -> Iterator[Metric]:
        try:
            metrics = [*self._schedule(), *self._usage(), *self._totals()]
        except Error:
            metrics = []
        yield _gauge("redis_up", "1 if Redis answered.", bool(metrics))
        yield from metrics

    def _schedule(self) -> Iterator[Metric]:
        waiting, workers = self._backend.schedule.waiting(), self._backend.schedule.workers().values()
        waits = {role: [wait / 1000 for name, wait in waiting if name == role] for role in ROLES}
        for name, text, values in (
            ("backlog_jobs", "Jobs that are ready and wait for a worker.", map(len, waits.values())),
            (
                "lag_seconds",
                "How long the oldest of them has waited.",
                (max([0, *w]) for w in waits.values()),
            ),
            ("workers", "Live processes.", (sum(role in roles for roles in workers) for role in ROLES)),
        ):
            metric = GaugeMetricFamily(f"contemplator_{name}", text, labels=["role"])
            for role, value in zip(ROLES, values, strict=True):
                metric.add_metric([role], value)
            yield metric

    def _usage(self) -> Iterator[Metric]:
        backend = self._backend
        today = clock.utc_day(clock.now())
        spent = backend.log.spent_on(today)
        yield _gauge(
            "backlog_streams", "Streams with work running, ready or put off.", backend.schedule.marked()
        )
        yield _gauge("tokens_today", "Tokens spent or reserved on this UTC day.", spent)
        yield _gauge("daily_token_budget", "Their limit, or 0 for none.", backend.settings.daily_token_budget)
        yield _gauge(
            "usd_today", "Dollars spent or reserved on this UTC day.", backend.log.usd_spent_on(today)
        )
        yield _gauge(
            "daily_usd_budget", "Their limit, or 0 for none.", backend.settings.daily_usd_budget or 0
        )

    def _totals(self) -> Iterator[Metric]:
        # A rate is blind to a series' first count, so those whose labels are known start at 0.
        counted: dict[tuple[str, ...], int] = {("jobs", role): 0 for role in ROLES}
        counted |= {("retries", role, kind): 0 for role in ROLES for kind in get_args(FailureKind)}
        counted.update(totals.read(self._backend.store))
        for counter, (name, text, labels, unit) in COUNTERS.items():
            metric = CounterMetricFamily(f"contemplator_{name}", text, labels=labels)
            for key, number in sorted(counted.items()):
                if key[0] == counter:
                    metric.add_metric(key[1:], number / unit)
            yield metric


def _gauge(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"contemplator_{name}", text, value=value)
