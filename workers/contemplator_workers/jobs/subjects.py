"""What differs between a session's stream and a project's, for the code that runs their jobs."""

from collections.abc import Callable
from typing import Any

from contemplator.core.ledger.ledger import Ledger
from contemplator.core.project.ledger import ProjectLedger
from contemplator.core.settings import SessionSettings
from contemplator.storage.projector import Projector
from contemplator_events.types.records import Role
from contemplator_workers.agents import AGENTS
from contemplator_workers.agents.agent import Agent, AgentInput
from contemplator_workers.agents.consolidator import Consolidator
from contemplator_workers.agents.dreamer import Dreamer, ProjectInput

State = Ledger | ProjectLedger


def settings_of(state: State) -> SessionSettings:
    return state.settings(state.current()) if isinstance(state, Ledger) else state.settings


def leaf_of(state: State) -> str | None:
    return state.leaf.id if isinstance(state, Ledger) and state.leaf else None


def project_of(state: State) -> str:
    """The id of the project whose rules hold in a session, if there is one."""
    if isinstance(state, Ledger) and state.opened and settings_of(state).project_memory:
        return state.opened.project
    return ""


def agent_for(
    state: State,
    role: Role,
    window: int,
    now: int,
    own: Projector[Any],
    others: Callable[[str], Projector[Any]],
    project_rules: tuple[str, ...],
) -> Agent:
    if isinstance(state, Ledger):
        return AGENTS[role](
            AgentInput(state, state.current(), settings_of(state), window, now, own.read, project_rules)
        )
    given = ProjectInput(state, window, now, lambda session: others(f"session:{session}").read())
    return Dreamer(given) if state.wants_dream() else Consolidator(given)
