"""The agents. Each is its prompt, its tools and its commit."""

from collections.abc import Callable

from contemplator_events.types.records import Role
from contemplator_workers.agents.agent import Agent, AgentInput
from contemplator_workers.agents.contemplator import Contemplator
from contemplator_workers.agents.observer import Observer
from contemplator_workers.agents.reviewer import Reviewer
from contemplator_workers.agents.summarizer import Summarizer

AGENTS: dict[Role, Callable[[AgentInput], Agent]] = {
    "observer": Observer,
    "summarizer": Summarizer,
    "contemplator": Contemplator,
    "reviewer": Reviewer,
}
