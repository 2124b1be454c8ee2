"""Prints, as JSON, the requests of the run named on the command line. `why` runs it.

The session's stored events, up to the run's last call, come on stdin, one a line.
No model and no server is reached.
"""

import json
import sys
from contextlib import nullcontext
from typing import Any

from contemplator.replay.source import Recording
from contemplator_workers.agents import AGENTS
from contemplator_workers.agents.agent import AgentInput
from contemplator_workers.models import replies


def rebuild(recording: Recording, run_id: str) -> dict[str, Any]:
    """The agent is built as in `job.attempt`, and its turns are added as in `loop.run`."""
    run = recording.ledger().work.runs[run_id]
    started, ledger = run.started, recording.ledger(run.started.position)
    branch = ledger.current()
    given = AgentInput(
        ledger,
        branch,
        ledger.settings(branch),
        started.window,
        started.at,
        lambda: nullcontext(ledger),
        started.project_rules,
    )
    agent = AGENTS[started.role](given)
    turns, requests = list(agent.history), []
    for call in run.calls:
        turns += call.started.added
        request = agent.request(turns)
        messages = [message.model_dump(exclude_defaults=True) for message in request.messages]
        requests.append({"messages": messages, "tools": request.tools, "sha256": request.sha256()})
        if call.finished and call.finished.reply and not call.finished.error:
            turns.append(replies.for_history(call.finished.reply))
    return {"prompt": agent.prompt_version, "requests": requests}


if __name__ == "__main__":
    print(json.dumps(rebuild(Recording("stdin", sys.stdin.buffer.read().split(b"\n")), sys.argv[1])))
