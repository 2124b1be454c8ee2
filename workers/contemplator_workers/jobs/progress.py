"""The guard against a job that succeeds, changes nothing, and is due again at once."""

from collections.abc import Callable

from contemplator.core.ledger.jobs import Run
from contemplator_workers.agents.agent import Agent
from contemplator_workers.models.failure import Failure


def stall(
    run: Run, agent: Agent, stored: int, position: int, next_agent: Callable[[], Agent]
) -> Failure | None:
    """Judge a finished run whose role is still due.

    `stored` is how many of its results were new to the log, and `position` is the log's length now.
    """
    if not stored:
        return Failure("stalled", "the job made no progress: its results were all in the log already")
    if not run.calls and not agent.inputs:
        return None  # it only moved past what needed no model
    following = next_agent()
    if following.inputs != agent.inputs:
        return None
    # Someone may have asked for the same inputs anew, but then they wrote to the log and the request differs.
    own_events = 2 + 2 * len(run.calls) + stored
    undisturbed = position == run.started.position + own_events
    if undisturbed or (following.opening, following.closing) == (agent.opening, agent.closing):
        return Failure("stalled", "the job made no progress: the same work is due again")
    return None
