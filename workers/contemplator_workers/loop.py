"""The one tool loop that every agent runs in."""

from collections.abc import Callable, Sequence

from contemplator_events.records import Message
from contemplator_workers import replies
from contemplator_workers.agents.agent import Agent, Refused
from contemplator_workers.failure import Failure
from contemplator_workers.models.model import Reply, Request

MOST_CALLS_A_TURN = 8

Ask = Callable[[Request, Sequence[Message]], Reply]


def run(agent: Agent, ask: Ask, most_turns: int) -> None:
    """Ask and answer until the agent is done, or has used up its turns or its corrections."""
    turns: list[Message] = []
    answers: list[Message] = []
    mistakes = 0
    complaint = ""
    for _ in range(most_turns):
        if agent.done:
            return
        reply = ask(agent.request(turns), answers)
        if reply.cut_off:
            raise Failure("length", "the model's reply was cut off by its length limit")
        answers, complaint = answer(agent, reply.message)
        turns += [replies.for_history(reply.message), *answers]
        mistakes += bool(complaint)
        if mistakes > agent.corrections:
            break
    if not agent.done:
        agent.give_up(complaint or f"it reached no outcome in {most_turns} turns")


def answer(agent: Agent, reply: Message) -> tuple[list[Message], str]:
    """The messages that answer a reply, and what was wrong with it, if anything."""
    calls = reply.calls or replies.calls_in_text(reply.text, agent.tools)
    if not calls:
        return [Message(role="user", text=agent.nudge)], "it called no tool" if reply.text else "it was empty"
    answers, complaint = [], ""
    for number, call in enumerate(calls):
        try:
            if number >= MOST_CALLS_A_TURN:
                raise Refused(f"At most {MOST_CALLS_A_TURN} calls are answered in one turn.")
            text = agent.use(call)
        except Refused as refusal:
            text = complaint = str(refusal)
        answers.append(
            Message(role="tool", text=text, call_id=call.id)
            if reply.calls
            else Message(role="user", text=text)
        )
    return answers, complaint
