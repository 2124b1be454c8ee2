"""Runs the real agents on a History, with no Redis and a script in place of the model."""

import json
from contextlib import nullcontext

from contemplator.core.due import due
from contemplator.core.settings import SessionSettings
from contemplator_events.types.conversation import SessionConfigured
from contemplator_events.types.records import Usage
from contemplator_events.types.work import CallFinished, CallStarted, JobFinished, JobStarted
from contemplator_workers.agents import AGENTS, loop
from contemplator_workers.agents.agent import AgentInput
from contemplator_workers.models import replies
from contemplator_workers.models.model import Reply
from tests.support.model_server import Request, chat


def configure(history, **settings):
    history.add(SessionConfigured(values=SessionSettings(model="scripted", **settings).to_stored()))
    return history


def work(history, script, max_jobs=500):
    """Does all that is due, and returns each request as the model server would have got it."""
    ledger, requests = history.ledger, []
    for _ in range(max_jobs):
        if not (jobs := due(ledger, 0)):
            return requests
        branch, role, run = ledger.current(), jobs[0].role, f"run{ledger.position}"
        agent = AGENTS[role](
            AgentInput(ledger, branch, ledger.settings(branch), 0, 0, lambda: nullcontext(ledger))
        )
        history.add(JobStarted(run=run, role=role, at=0, position=ledger.position, inputs=agent.inputs))

        def ask(request, _, run=run):
            messages = [{"role": message.role, "content": message.text} for message in request.messages]
            body = {"model": "scripted", "messages": messages, "tools": request.tools}
            requests.append(Request("/v1/chat/completions", body, {}, chat))
            reply, usage, call = script(requests[-1]), Usage(input=request.tokens()), f"call{ledger.position}"
            history.add(CallStarted(call=call, run=run, at=0, model="scripted", reserved=usage))
            history.add(CallFinished(call=call, at=0, usage=usage))
            calls = [(None, name, json.dumps(arguments)) for name, arguments in reply.calls]
            return Reply(replies.message(reply.text, calls), usage)

        loop.run(agent, ask, 16)
        for event in (*agent.results(), JobFinished(run=run, at=0)):
            history.add(event.model_copy(update={"run": run}))
    raise AssertionError("the work never ends")
