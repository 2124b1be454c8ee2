"""The decision after a failed attempt, as a value: try again, shrink the input, pass over it, or rest."""

from collections.abc import Sequence
from dataclasses import dataclass

from contemplator.core.ledger.jobs import Health
from contemplator_events.types.work import FailureKind
from contemplator_workers.models.failure import Failure

ATTEMPTS = 3
MIN_INPUT_TOKENS = 500  # tokens
FIRST_COOLDOWN = 60  # in units of the retry base, as are the next two
MAX_COOLDOWN = 3600
FIRST_DEFERRAL = 300

NO_USE_REPEATING: set[FailureKind] = {"auth", "model", "budget", "rejected", "overflow"}
NOT_THE_INPUT: set[FailureKind] = {"auth", "model", "budget", "rate", "network"}


@dataclass(frozen=True)
class Decision:
    """The fields of the same names in `JobFailed`."""

    not_before: int = 0
    rest_until: int = 0
    aside_until: int = 0
    room: int = 0


def decide(
    failure: Failure,
    health: Health,
    *,
    size: int,
    passable: Sequence[str],
    now: int,
    base: float,
    jitter: float,
) -> Decision:
    """`size` is the input's, and `passable` its ids if other work can go on without them.

    `base` is the first backoff in seconds, and `jitter` a random number from 0 to 1.
    """

    def after(units: float) -> int:
        return now + round(units * base * (0.75 + jitter / 2) * 1000)

    if failure.kind == "host":
        return Decision()
    too_large = failure.kind in ("overflow", "length") and size > MIN_INPUT_TOKENS
    room = max(size // 2, MIN_INPUT_TOKENS) if too_large else 0
    if (
        failure.kind == "overflow"
        and too_large
        and (not health.max_input_tokens or room < health.max_input_tokens)
    ):
        return Decision(room=room)
    earliest = now + round(failure.wait * 1000)
    if failure.kind == "budget" and failure.wait:
        return Decision(rest_until=earliest)

    rounds = max(
        (health.deferred_inputs[name].rounds for name in passable if name in health.deferred_inputs),
        default=0,
    )
    on_probation = health.cooldowns > 0 or rounds > 0
    if failure.kind not in NO_USE_REPEATING and not on_probation and health.attempts + 1 < ATTEMPTS:
        return Decision(not_before=max(after(2**health.attempts), earliest), room=room)

    rest = after(min(FIRST_COOLDOWN * 2 ** min(health.cooldowns, 10), MAX_COOLDOWN))
    if failure.kind in NOT_THE_INPUT or not passable:
        return Decision(not_before=earliest, rest_until=rest, room=room)
    # One input that always fails must not stop the rest. A second in a row points to the model.
    deferred_inputs = after(FIRST_DEFERRAL * 2**rounds)
    return Decision(
        not_before=earliest,
        rest_until=rest if health.consecutive_failures else 0,
        aside_until=deferred_inputs,
        room=room,
    )
