"""The agents. Each is its prompt, its tools and its commit."""

from contemplator_events.records import Role
from contemplator_workers.agents.agent import Agent
from contemplator_workers.agents.contemplator import Contemplator
from contemplator_workers.agents.observer import Observer
from contemplator_workers.agents.reviewer import Reviewer
from contemplator_workers.agents.summarizer import Summarizer

AGENTS: dict[Role, type[Agent]] = {
    agent.role: agent for agent in (Observer, Summarizer, Contemplator, Reviewer)
}
