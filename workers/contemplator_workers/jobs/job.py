"""One attempt at one job, under its lease: start, run the agent, then commit or record the failure."""

import logging
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict

from contemplator import clock
from contemplator.core.due import Job
from contemplator.core.project.prompt import users_rules
from contemplator.engine.identity import Identities
from contemplator.storage.backend import Backend
from contemplator.storage.kinds import kind_of
from contemplator_events.errors import Deleted, LeaseLost, StreamRebuilt, Unavailable, UnreadableEvent
from contemplator_events.ids import random_id
from contemplator_events.redis.schedule import Lease
from contemplator_events.types.records import Event, Role
from contemplator_events.types.work import JobFailed, JobFinished, JobStarted
from contemplator_workers.agents import loop
from contemplator_workers.agents.agent import Agent
from contemplator_workers.agents.question import plain_question
from contemplator_workers.jobs import progress, retry
from contemplator_workers.jobs.calls import Caller
from contemplator_workers.jobs.ledgers import Ledgers
from contemplator_workers.jobs.subjects import State, agent_for, leaf_of, project_of, settings_of
from contemplator_workers.models import open_models
from contemplator_workers.models.failure import Failure
from contemplator_workers.models.model import least

logger = logging.getLogger("contemplator.worker")


def attempt(backend: Backend, ledgers: Ledgers, role: Role, lease: Lease) -> None:
    _Attempt(backend, ledgers, role, lease).make()


class _Attempt:
    """However it ends, either what is due has changed, or a failure is recorded with its backoff."""

    def __init__(self, backend: Backend, ledgers: Ledgers, role: Role, lease: Lease) -> None:
        self._backend, self._ledgers, self._role, self._lease = backend, ledgers, role, lease
        self._projector = ledgers.of(lease.stream)
        self._epoch = ""
        self._started: JobStarted | None = None
        self._size = 0

    def make(self) -> None:
        with self._projector.read() as ledger:
            self._epoch = self._projector.epoch
            if orphan := ledger.work.open_run(self._role):
                self._started = orphan.started
                return self._fail(Failure("crash", "a worker stopped in the middle of the job"))
            if not (job := self._due(ledger)):
                return None
            if not job.models:
                self._append(plain_question(ledger, ledger.current(), clock.now()))
                return None
        try:
            with self._faults_as_failures():
                self._run(job)
        except Failure as failure:
            self._fail(failure)
        return None

    def _run(self, job: Job) -> None:
        with self._projector.cached() as ledger:
            settings, project = settings_of(ledger), project_of(ledger)
            # After a bad reply, the next model in line goes first.
            first = ledger.work.health[self._role].attempts % len(job.models)
        # Opening one may import litellm, so no lock is held.
        names = (*job.models[first:], *job.models[:first])
        models = list(open_models(names, self._backend, settings, self._lease.stream, self._role))
        if not models:
            return
        rules = self._rules_of(project) if project and self._role == "contemplator" else ()
        with self._projector.read() as ledger:
            self._epoch, still = self._projector.epoch, self._due(ledger)
            if not still or still.models != job.models:
                return
            settings, now = settings_of(ledger), clock.now()
            stated = settings.model_window or least(*(model.window for model in models))
            window = least(stated, *(model.quirks.window for model in models))
            agent = self._agent(ledger, window, now, rules)
            given = {"prompt": agent.prompt_version, "window": window, "inputs": agent.inputs}
            started = self._start(ledger, now).model_copy(update=given | {"project_rules": rules})
            max_output = ledger.work.health[self._role].max_output_tokens
        self._append([started], mark=False)
        self._started, self._size = started, agent.size
        caller = Caller(self._backend, settings, self._lease, self._epoch, started, models, max_output)
        loop.run(agent, caller.call, settings.agent_max_turns)
        results = [event.model_copy(update={"run": started.run}) for event in agent.results()]
        written = self._append([*results, JobFinished(run=started.run, at=clock.now())])
        logger.info("the %s finished a job in %s", self._role, self._lease.stream)
        self._started = None  # a fault from here on is the next job's
        if written:  # or else the append was repeated after a lost answer, and its count says nothing
            self._check_progress(started, agent, written - 1)

    def _check_progress(self, started: JobStarted, agent: Agent, stored: int) -> None:
        with self._projector.read() as ledger:
            job = self._due(ledger)
            if self._projector.epoch != self._epoch or not job or not job.models:
                return
            stall = progress.stall(
                ledger.work.runs[started.run],
                agent,
                stored,
                ledger.position,
                lambda: self._agent(ledger, started.window, started.at, started.project_rules),
            )
        if stall:
            self._started = started
            raise stall

    def _fail(self, failure: Failure) -> None:
        logger.warning("the %s failed in %s: %s", self._role, self._lease.stream, failure.cause)
        with self._projector.read() as ledger:
            now = clock.now()
            started = self._started or self._start(ledger, now)
            decision = retry.decide(
                failure,
                ledger.work.health_before(self._role, failure.kind),
                size=self._size,
                deferrable=started.inputs if self._role == "observer" else (),
                now=now,
                base_seconds=self._backend.settings.retry_base_seconds,
                jitter=random.random(),
            )
            failed = JobFailed(
                run=started.run, at=now, kind=failure.kind, cause=failure.cause, **asdict(decision)
            )
            self._append([failed] if self._started else [started, failed])

    @contextmanager
    def _faults_as_failures(self) -> Iterator[None]:
        try:
            yield
        except (Failure, Deleted, LeaseLost, StreamRebuilt, Unavailable):
            raise
        except Exception as error:
            logger.exception("the %s broke", self._role)
            raise Failure("crash", f"a fault in contemplator: {type(error).__name__}: {error}") from error

    def _due(self, ledger: State) -> Job | None:
        now = clock.now()
        jobs = kind_of(self._lease.stream).due(ledger, now)
        return next((job for job in jobs if job.role == self._role and job.at <= now), None)

    def _agent(self, ledger: State, window: int, now: int, rules: tuple[str, ...]) -> Agent:
        return agent_for(ledger, self._role, window, now, self._projector, self._ledgers.of, rules)

    def _rules_of(self, project: str) -> tuple[str, ...]:
        """Call it with no ledger locked, since a dream locks the project first and then its sessions."""
        with (
            suppress(Deleted, UnreadableEvent),  # a session can do without its project
            self._ledgers.of(f"project:{Identities(self._backend).follow(project)}").read() as ledger,
        ):
            return users_rules(ledger, clock.now())
        return ()

    def _start(self, ledger: State, now: int) -> JobStarted:
        return JobStarted(
            run=random_id(), role=self._role, at=now, position=ledger.position, leaf=leaf_of(ledger)
        )

    def _append(self, events: Sequence[Event], mark: bool = True) -> int:
        """Returns how many of the events were new."""
        lease = self._lease
        return self._backend.log.append(
            lease.stream, events, epoch=self._epoch, lease=lease, mark=mark
        ).written
