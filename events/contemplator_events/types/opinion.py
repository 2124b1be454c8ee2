"""The second opinion's events. All are anchored."""

from typing import Literal

from contemplator_events.types.records import MemoryRecord
from contemplator_events.types.results import Anchored

Scope = Literal["workflow", "software"]
Outcome = Literal["silence", "probe", "review", "stopped"]
Concern = Literal["assumption", "contradiction", "rule", "open_request", "unverified", "loop", "other"]
Verdict = Literal["changed_course", "answered", "ignored", "mistaken"]


class SignalRaised(Anchored):
    """Code saw a loop that ends at the anchor."""

    type: Literal["signal_raised"] = "signal_raised"
    loop: Literal["repeat", "failure", "alternation", "undo"]
    signal: MemoryRecord

    def memories(self) -> tuple[MemoryRecord, ...]:
        return (self.signal,)


class ContemplationRecorded(Anchored):
    """The contemplator has considered the branch's memories up to and including `through`.

    `note` is its private history. While `paused` by the cooldown it could send no probe. A look at the finish
    names the reply that it followed in `finish`. `verdicts` says what came of earlier probes, by their ids.
    """

    type: Literal["contemplation_recorded"] = "contemplation_recorded"
    v: Literal[2] = 2  # type: ignore[assignment]
    at: int
    through: str = ""
    outcome: Outcome
    note: str = ""
    paused: bool = False
    finish: str = ""
    verdicts: dict[str, Verdict] = {}


class ProbeRaised(Anchored):
    """A question, or the notice of a review, waits for the agent. `evidence` is the entries behind `cites`."""

    type: Literal["probe_raised"] = "probe_raised"
    v: Literal[2] = 2  # type: ignore[assignment]
    id: str
    at: int
    kind: Literal["probe", "review"] = "probe"
    text: str
    cites: tuple[str, ...]
    evidence: tuple[str, ...] = ()
    concern: Concern = "other"
    at_finish: bool = False


class ProbeDelivered(Anchored):
    """The probe entered the agent's context at the anchor."""

    type: Literal["probe_delivered"] = "probe_delivered"
    id: str


class ReviewRequested(Anchored):
    """The contemplator asked for a review. `evidence` is the entries behind `cites`."""

    type: Literal["review_requested"] = "review_requested"
    id: str
    at: int
    scope: Scope
    grounds: str
    concern: str
    focus: str = ""
    constraints: str = ""
    cites: tuple[str, ...]
    evidence: tuple[str, ...] = ()


class ReviewConcluded(Anchored):
    """The one outcome of a review: a proposal, or the reason why there is none. A guard may have `stopped` it."""

    type: Literal["review_concluded"] = "review_concluded"
    request: str
    at: int
    proposal: MemoryRecord | None = None
    reason: str = ""
    stopped: bool = False

    def key(self) -> str:
        return f"v{self.request}"

    def memories(self) -> tuple[MemoryRecord, ...]:
        return (self.proposal,) if self.proposal else ()
