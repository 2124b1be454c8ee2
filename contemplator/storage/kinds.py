"""The kinds of stream, and how each is folded."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from contemplator import clock
from contemplator.core.due import Job, due
from contemplator.core.ledger.jobs import Jobs
from contemplator.core.ledger.ledger import Ledger, apply
from contemplator.core.project import ledger as project
from contemplator.storage.projector import fold
from contemplator_events.errors import UnreadableEvent
from contemplator_events.types.records import Event


class State(Protocol):
    position: int
    work: Jobs


@dataclass(frozen=True)
class Kind:
    empty: Callable[[], State]
    apply: Callable[[Any, Event], None]
    due: Callable[[Any, int], list[Job]]


KINDS = {
    "session": Kind(Ledger, apply, due),
    "project": Kind(project.ProjectLedger, project.apply, project.due),
}


def kind_of(stream: str) -> Kind:
    if not (kind := KINDS.get(stream.partition(":")[0])):
        raise UnreadableEvent(f"{stream} is of a kind that this release does not know: upgrade contemplator")
    return kind


def folded(stream: str, events: Iterable[bytes]) -> tuple[State, list[Job]]:
    """The state after these events, and the work that it needs."""
    kind = kind_of(stream)
    state = kind.empty()
    fold(state, kind.apply, events, stream)
    return state, kind.due(state, clock.now())
