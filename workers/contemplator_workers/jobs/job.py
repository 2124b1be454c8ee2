"""One attempt at one job, under its lease: start, run the agent, then commit or record the failure."""

import logging
import random
from collections.abc import Sequence
from dataclasses import asdict

from contemplator import clock
from contemplator.storage.backend import Backend
from contemplator.storage.kinds import kind_of
from contemplator_events.errors import Error
from contemplator_events.ids import random_id
from contemplator_events.redis.schedule import Lease
from contemplator_events.types.records import Event, Role
from contemplator_events.types.work import JobFailed, JobFinished, JobStarted
from contemplator_workers.agents import loop
from contemplator_workers.agents.agent import Agent
from contemplator_workers.agents.question import plain_question
from contemplator_workers.jobs import retry
from contemplator_workers.jobs.calls import Caller
from contemplator_workers.jobs.ledgers import Ledgers
from contemplator_workers.jobs.subjects import State, agent_for, leaf_of, settings_of
from contemplator_workers.models import open_models
from contemplator_workers.models.failure import Failure

logger = logging.getLogger("contemplator.worker")


def attempt(backend: Backend, ledgers: Ledgers, role: Role, lease: Lease) -> None:
    projector, due = ledgers.of(lease.stream), kind_of(lease.stream).due

    def append(epoch: str, events: Sequence[Event], mark: bool = True) -> None:
        backend.log.append(lease.stream, events, epoch=epoch, lease=lease, mark=mark)

    with projector.read() as ledger:
        if orphan := ledger.work.open_run(role):
            failure = Failure("crash", "a worker stopped in the middle of the job")
            return append(projector.epoch, [_failed(backend, ledger, orphan.started, failure, 0)])
        now = clock.now()
        job = next((job for job in due(ledger, now) if job.role == role and job.at <= now), None)
        if not job:
            return None
        if not job.models:
            return append(projector.epoch, plain_question(ledger, ledger.current(), now))
        names, turn = job.models, ledger.work.health[role].attempts
    # After a bad reply, the next model in line goes first.
    # Opening one may import litellm, so no lock is held.
    start = turn % len(names)
    models = list(open_models((*names[start:], *names[:start]), backend, lease.stream, role))
    if not models:
        return None

    with projector.read() as ledger:
        now, epoch = clock.now(), projector.epoch
        if not any((job.role, job.models) == (role, names) and job.at <= now for job in due(ledger, now)):
            return None
        settings = settings_of(ledger)
        window = settings.model_window or min((model.window for model in models if model.window), default=0)
        agent = agent_for(ledger, role, window, now, projector, ledgers.of)
        started = JobStarted(
            run=random_id(),
            role=role,
            at=now,
            position=ledger.position,
            leaf=leaf_of(ledger),
            prompt=agent.prompt_version,
            window=window,
            inputs=agent.inputs,
        )
    append(epoch, [started], mark=False)
    try:
        _run(agent, Caller(backend, settings, lease, epoch, started.run, models), settings.agent_max_turns)
        results = [event.model_copy(update={"run": started.run}) for event in agent.results()]
        append(epoch, [*results, JobFinished(run=started.run, at=clock.now())])
        logger.info("the %s finished a job in %s", role, lease.stream)
    except Failure as failure:
        logger.warning("the %s failed in %s: %s", role, lease.stream, failure.cause)
        with projector.read() as ledger:
            append(epoch, [_failed(backend, ledger, started, failure, agent.size)])
    return None


def _run(agent: Agent, caller: Caller, max_turns: int) -> None:
    try:
        loop.run(agent, caller.call, max_turns)
    except (Failure, Error):
        raise
    except Exception as error:
        logger.exception("the %s broke", agent.role)
        raise Failure("crash", f"a fault in contemplator: {type(error).__name__}: {error}") from error


def _failed(backend: Backend, ledger: State, started: JobStarted, failure: Failure, size: int) -> JobFailed:
    now = clock.now()
    decision = retry.decide(
        failure,
        ledger.work.health[started.role],
        size=size,
        deferrable=started.inputs if started.role == "observer" else (),
        now=now,
        base_seconds=backend.settings.retry_base_seconds,
        jitter=random.random(),
    )
    return JobFailed(run=started.run, at=now, kind=failure.kind, cause=failure.cause, **asdict(decision))
