"""The decision after a failed attempt, as a value: retry, shrink the input, defer it, or cool down."""

from collections.abc import Sequence
from dataclasses import dataclass

from contemplator.core.ledger.jobs import Health
from contemplator_events.types.work import FailureKind
from contemplator_workers.models.failure import Failure

MAX_ATTEMPTS = 3
MIN_INPUT_TOKENS = 500
# A step is the setting `retry_base_seconds`.
FIRST_RATE_LIMIT_STEPS = 14  # most limits are by the minute
FIRST_COOLDOWN_STEPS = 60
MAX_COOLDOWN_STEPS = 3600
FIRST_DEFERRAL_STEPS = 300

NOT_RETRYABLE: set[FailureKind] = {"auth", "model", "budget", "rejected", "overflow"}
NOT_CAUSED_BY_INPUT: set[FailureKind] = {"auth", "model", "budget", "rate", "network"}


@dataclass(frozen=True)
class Decision:
    """What follows a failure, under the names that `JobFailed` stores. Times are in milliseconds; 0 is none.

    `not_before` ends the backoff, `rest_until` the role's cooldown, and `aside_until` the inputs' deferral.
    `room` is the most tokens that the next input may have.
    """

    not_before: int = 0
    rest_until: int = 0
    aside_until: int = 0
    room: int = 0


def decide(
    failure: Failure,
    health: Health,
    *,
    size: int,
    deferrable: Sequence[str],
    now: int,
    base_seconds: float,
    jitter: float,
) -> Decision:
    """Decide what follows a failed attempt.

    `size` is the input's tokens, and `deferrable` its ids if other work can go on without them.
    `base_seconds` is the first backoff, and `jitter` a random number from 0 to 1.
    """

    def after(steps: float) -> int:
        return now + round(steps * base_seconds * (0.75 + jitter / 2) * 1000)

    if failure.kind == "host":
        return Decision()
    # An overflow shrinks the output too, so it is worth a try even where the input is small.
    too_large = failure.kind == "overflow" or (
        failure.kind in ("length", "timeout") and size > MIN_INPUT_TOKENS
    )
    max_input_tokens = max(size // 2, MIN_INPUT_TOKENS) if too_large else 0
    if failure.kind == "overflow" and (
        not health.max_input_tokens or max_input_tokens < health.max_input_tokens
    ):
        return Decision(room=max_input_tokens)
    earliest = now + round(failure.wait * 1000)
    if failure.kind == "budget" and failure.wait:
        return Decision(rest_until=earliest)

    rounds = max(
        (health.deferred_inputs[name].rounds for name in deferrable if name in health.deferred_inputs),
        default=0,
    )
    on_probation = health.cooldowns > 0 or rounds > 0
    if failure.kind not in NOT_RETRYABLE and not on_probation and health.attempts + 1 < MAX_ATTEMPTS:
        first = FIRST_RATE_LIMIT_STEPS if failure.kind == "rate" and not failure.wait else 1
        return Decision(not_before=max(after(first * 2**health.attempts), earliest), room=max_input_tokens)

    cooldown_until = after(min(FIRST_COOLDOWN_STEPS * 2 ** min(health.cooldowns, 10), MAX_COOLDOWN_STEPS))
    if failure.kind in NOT_CAUSED_BY_INPUT or not deferrable:
        return Decision(not_before=earliest, rest_until=cooldown_until, room=max_input_tokens)
    # One input that always fails must not stop the others. A second in a row points to the model.
    deferred_until = after(FIRST_DEFERRAL_STEPS * 2**rounds)
    return Decision(
        not_before=earliest,
        rest_until=cooldown_until if health.consecutive_failures else 0,
        aside_until=deferred_until,
        room=max_input_tokens,
    )
