"""The one tool loop that every agent runs in."""

from collections.abc import Callable, Sequence

from contemplator_events.types.records import Message
from contemplator_workers.agents.agent import Agent, Refused
from contemplator_workers.models import replies
from contemplator_workers.models.failure import Failure
from contemplator_workers.models.model import CUT_OFF, Reply, Request

MAX_CALLS_PER_TURN = 8

Ask = Callable[[Request, Sequence[Message]], Reply]


def run(agent: Agent, ask: Ask, max_turns: int) -> None:
    """Ask and answer until the agent is done, or has used up its turns, corrections or budget."""
    turns, mistakes = list(agent.history), 0
    while not agent.done:
        answers: list[Message] = []
        if turns and turns[-1].role == "assistant":
            answers, complaint = answer(agent, turns[-1])
            turns += answers
            if complaint:
                mistakes += 1
            if agent.done:
                return None
            if mistakes > agent.corrections:
                return agent.give_up(complaint)
        if agent.exhausted or sum(turn.role == "assistant" for turn in turns) >= max_turns:
            return agent.give_up(agent.exhausted or f"it reached no outcome in {max_turns} turns")
        reply = ask(agent.request(turns), answers)
        agent.charge(reply.usage)
        if not reply.cut_off:
            turns.append(replies.for_history(reply.message))
        elif not agent.exhausted:
            raise Failure("length", CUT_OFF)
    return None


def answer(agent: Agent, reply: Message) -> tuple[list[Message], str]:
    """The messages that answer a reply, and what was wrong with it, if anything."""
    calls = reply.calls or replies.calls_in_text(reply.text, agent.tools)
    if not calls:
        complaint = "it was empty" if reply.text == replies.NO_REPLY else "it called no tool"
        return [Message(role="user", text=agent.nudge)], complaint
    answers, complaint = [], ""
    for number, call in enumerate(calls):
        try:
            if number >= MAX_CALLS_PER_TURN:
                raise Refused(f"At most {MAX_CALLS_PER_TURN} calls are answered in one turn.")
            text = agent.use(call)
        except Refused as refusal:
            text = complaint = str(refusal)
        answers.append(
            Message(role="tool", text=text, call_id=call.id)
            if reply.calls
            else Message(role="user", text=text)
        )
    return answers, complaint
