"""Waits until nothing is due in a stream. Every wait ends."""

import time
from collections.abc import Callable
from typing import Any

from contemplator import clock
from contemplator.core.due import Job
from contemplator.storage.backend import Backend
from contemplator.storage.projector import Projector, State
from contemplator_events.errors import Unavailable, WaitTimeout

TICK_SECONDS = 0.25
FLEET_GRACE_SECONDS = 10
STARTUP_GRACE_SECONDS = 60


def until_idle(
    backend: Backend,
    projector: Projector[State],
    due: Callable[[State, int], list[Job]],
    timeout: float | None,
    progress: Callable[[State, list[Job]], Any] | None = None,
) -> None:
    """With no timeout, it still gives up once the log has been silent for longer than a model may take."""
    started = worker_seen = grew = time.monotonic()
    silence = 2 * backend.settings.request_timeout_seconds + 120
    position = -1
    while True:
        with projector.read() as state:
            jobs = [job for job in due(state, clock.now()) if job.awaited]
            if not jobs:
                return
            if progress:
                progress(state, jobs)
            first, has_grown, position = position < 0, state.position != position, state.position
        if first:
            backend.schedule.adopt(projector.stream)
        backend.ensure_workers()
        now = time.monotonic()
        grew = now if has_grown else grew
        if has_grown or backend.schedule.workers():
            worker_seen = now
        if now - worker_seen > grace_seconds(backend):
            raise Unavailable(no_worker(backend))
        left = silence - (now - grew) if timeout is None else timeout - (now - started)
        if left <= 0:
            roles = " and the ".join(job.role for job in jobs)
            cause = "" if backend.runtime or backend.schedule.workers() else f"; {no_worker(backend)}"
            raise WaitTimeout(f"the {roles} still had work to do after {now - started:.0f} seconds{cause}")
        backend.log.await_growth(projector.stream, position, min(left, TICK_SECONDS))


def grace_seconds(backend: Backend) -> int:
    """How long there may be no worker before that is reported."""
    return STARTUP_GRACE_SECONDS if backend.runtime else FLEET_GRACE_SECONDS


def no_worker(backend: Backend) -> str:
    if backend.runtime:
        return f"the workers do not start: see {backend.runtime.home.workers_log}"
    return f"no worker is serving {backend.store.address}: start one with `contemplator worker`"
