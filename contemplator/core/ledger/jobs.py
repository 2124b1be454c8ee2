"""Jobs, failures and spend. They belong to the whole stream, so that moving in the tree undoes none."""

from collections import defaultdict
from dataclasses import dataclass, field

from contemplator_events.types import work as ev
from contemplator_events.types.records import Event, Role, Usage

MIN_OUTPUT_TOKENS = 2000  # however small an overflow has made the input
CLOCK_TOLERANCE_MS = 60_000


@dataclass(slots=True)
class Call:
    started: ev.CallStarted
    finished: ev.CallFinished | None = None

    @property
    def usage(self) -> Usage:
        return self.finished.usage if self.finished else self.started.reserved


@dataclass(slots=True)
class Run:
    started: ev.JobStarted
    calls: list[Call] = field(default_factory=list)
    ended: ev.JobFinished | ev.JobFailed | None = None


@dataclass(slots=True)
class Spend:
    calls: int = 0
    input: int = 0
    output: int = 0
    cached: int = 0
    usd: float = 0.0

    def add(self, usage: Usage, sign: int = 1) -> None:
        self.input += sign * usage.input
        self.output += sign * usage.output
        self.cached += sign * usage.cached
        self.usd = round(self.usd + sign * usage.usd, 9)


@dataclass(frozen=True, slots=True)
class Deferral:
    """An input on which the model has failed `rounds` times, and when it may be tried again."""

    until: int
    rounds: int


@dataclass(slots=True)
class Health:
    """How a role has fared since it last succeeded."""

    attempts: int = 0  # failures on the current input
    consecutive_failures: int = 0  # inputs given up on in a row
    cooldowns: int = 0
    cooldowns_since_last_write: int = 0
    not_before: int = 0
    rest_until: int = 0
    max_input_tokens: int = 0  # set after an input that was too large
    max_output_tokens: int = 0  # set after an overflow, since providers count the output's room too
    deferred_inputs: dict[str, Deferral] = field(default_factory=dict)


class Jobs:
    """The runs of a stream's jobs, with the spend and the health of each role."""

    def __init__(self) -> None:
        self.runs: dict[str, Run] = {}
        self.latest: dict[Role, Run] = {}
        self.spend: defaultdict[Role, Spend] = defaultdict(Spend)
        self.health: defaultdict[Role, Health] = defaultdict(Health)
        self.errors: dict[Role, ev.JobFailed] = {}
        self._calls: dict[str, Call] = {}
        self._before_finish: dict[Role, Health] = {}

    def open_run(self, role: Role) -> Run | None:
        run = self.latest.get(role)
        return run if run and not run.ended else None

    def health_before(self, role: Role, kind: ev.FailureKind) -> Health:
        """The health that a failure adds to. A stall takes back the success before it."""
        return self._before_finish.get(role, self.health[role]) if kind == "stalled" else self.health[role]

    def waits_on_a_wrong_clock(self, now: int) -> bool:
        """True if work is held back by a failure that is dated in the future."""
        for role, error in self.errors.items():
            if error.at > now + CLOCK_TOLERANCE_MS:
                health = self.health[role]
                deferrals = (deferral.until for deferral in health.deferred_inputs.values())
                if max(health.not_before, health.rest_until, *deferrals) >= error.at:
                    return True
        return False

    def apply(self, event: Event) -> None:
        match event:
            case ev.JobStarted():
                self.runs[event.run] = self.latest[event.role] = Run(event)
            case ev.CallStarted():
                run = self.runs[event.run]
                run.calls.append(self._calls.setdefault(event.call, Call(event)))
                self.spend[run.started.role].calls += 1
                self.spend[run.started.role].add(event.reserved)
            case ev.CallFinished():
                call = self._calls.pop(event.call)
                call.finished = event
                spend = self.spend[self.runs[call.started.run].started.role]
                spend.add(call.started.reserved, -1)
                spend.add(event.usage)
            case ev.JobFinished():
                self._finish(self.runs[event.run], event)
            case ev.JobFailed():
                self._fail(self.runs[event.run], event)
            case ev.RetryRequested():
                for health in self.health.values():
                    health.rest_until = health.cooldowns_since_last_write = 0
                    if event.forced:
                        health.not_before = 0
                    health.deferred_inputs = {
                        name: Deferral(0, deferred_inputs.rounds)
                        for name, deferred_inputs in health.deferred_inputs.items()
                    }

    def client_wrote(self) -> None:
        for health in self.health.values():
            health.cooldowns_since_last_write = 0

    def start_afresh(self) -> None:
        """New settings may well have mended whatever failed."""
        self.health.clear()
        self._before_finish.clear()

    def _finish(self, run: Run, event: ev.JobFinished) -> None:
        run.ended = event
        before = self._before_finish[run.started.role] = self.health[run.started.role]
        deferred_inputs = dict(before.deferred_inputs)
        for name in run.started.inputs:
            deferred_inputs.pop(name, None)
        self.health[run.started.role] = Health(
            max_input_tokens=before.max_input_tokens * 5 // 4,
            max_output_tokens=before.max_output_tokens * 5 // 4,
            deferred_inputs=deferred_inputs,
        )

    def _fail(self, run: Run, event: ev.JobFailed) -> None:
        run.ended = event
        if event.kind in ("host", "stopped"):
            return  # the job waits for a host or another worker, and is charged no attempt
        self.errors[run.started.role] = event
        health = self.health[run.started.role] = self.health_before(run.started.role, event.kind)
        health.not_before, health.rest_until = event.not_before, event.rest_until
        health.max_input_tokens = event.room or health.max_input_tokens
        if event.kind == "overflow" and event.room:
            health.max_output_tokens = max(event.room, MIN_OUTPUT_TOKENS)
        if event.rest_until or event.aside_until:
            health.attempts = 0
            health.consecutive_failures += 1
        elif event.kind != "overflow":
            health.attempts += 1
        if event.rest_until:
            health.cooldowns += 1
            health.cooldowns_since_last_write += 1
        if event.aside_until:
            for name in run.started.inputs:
                rounds = health.deferred_inputs[name].rounds if name in health.deferred_inputs else 0
                health.deferred_inputs[name] = Deferral(event.aside_until, rounds + 1)
