"""Events about jobs and spend. They belong to the whole stream, and a fork leaves them behind."""

from typing import Literal

from contemplator_events.types.records import Event, Message, Role, Usage

FailureKind = Literal[
    "auth", "model", "budget", "rate", "network", "server", "timeout",
    "overflow", "length", "rejected", "reply", "crash", "host", "stopped", "stalled",
]  # fmt: skip


class JobStarted(Event):
    """A worker took a job. Folding the log to `position` rebuilds its request.

    `prompt` is the version of the role's prompt, `window` that of its model (0 if unknown), and
    `inputs` the ids that it was to work on. `project_rules` is what it was told of the project's own stream.
    """

    type: Literal["job_started"] = "job_started"
    v: Literal[2] = 2  # type: ignore[assignment]
    run: str
    role: Role
    at: int
    position: int
    leaf: str | None = None
    prompt: str = ""
    window: int = 0
    inputs: tuple[str, ...] = ()
    project_rules: tuple[str, ...] = ()

    def key(self) -> str:
        return f"j{self.run}"


class JobFinished(Event):
    """The job's results were appended together with this event."""

    type: Literal["job_finished"] = "job_finished"
    run: str
    at: int

    def key(self) -> str:
        return f"J{self.run}"


class JobFailed(Event):
    """An attempt failed, with the decision about what follows.

    Nothing is tried before `not_before`. Until `rest_until` the role rests and the digest stands in,
    unless a client asks again. Until `aside_until` the job's inputs are passed over. `room` is a
    smaller size for the next input. The kind "stalled" follows its run's `JobFinished`, and takes it back:
    the results changed nothing.
    """

    type: Literal["job_failed"] = "job_failed"
    v: Literal[2] = 2  # type: ignore[assignment]
    run: str
    at: int
    kind: FailureKind
    cause: str
    not_before: int = 0
    rest_until: int = 0
    aside_until: int = 0
    room: int = 0

    def key(self) -> str:
        return f"Js{self.run}" if self.kind == "stalled" else f"J{self.run}"


class CallStarted(Event):
    """Budget was reserved for a model call. Until the call is settled, all of it counts as spent.

    `added` holds the tool results and corrections since the run's previous reply, and `sha256` is the
    hash of the whole request.
    """

    type: Literal["call_started"] = "call_started"
    call: str
    run: str
    at: int
    model: str
    reserved: Usage
    added: tuple[Message, ...] = ()
    sha256: str = ""

    def key(self) -> str:
        return f"m{self.call}"


class CallFinished(Event):
    """A model call was settled, with its reply or its error."""

    type: Literal["call_finished"] = "call_finished"
    call: str
    at: int
    usage: Usage
    reply: Message | None = None
    error: str = ""

    def key(self) -> str:
        return f"M{self.call}"


class RetryRequested(Event):
    """A client asked that failed work be tried again now. Only a `forced` one ends a backoff or a Retry-After."""

    type: Literal["retry_requested"] = "retry_requested"
    v: Literal[2] = 2  # type: ignore[assignment]
    at: int
    forced: bool = False
