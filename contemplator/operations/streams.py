"""The kinds of stream, and how each is folded."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from pydantic import ValidationError

from contemplator import clock
from contemplator.due import Job, due
from contemplator.ledger.ledger import Ledger, apply
from contemplator.ledger.work import Work
from contemplator.projector import fold
from contemplator_events.errors import UnreadableEvent
from contemplator_events.records import Event


class State(Protocol):
    position: int
    work: Work


@dataclass(frozen=True)
class Kind:
    empty: Callable[[], State]
    apply: Callable[[Any, Event], None]
    due: Callable[[Any, int], list[Job]]


KINDS = {"session": Kind(Ledger, apply, due)}


def folded(stream: str, events: Iterable[bytes]) -> tuple[State, list[Job]]:
    """The state after these events, and the work that it needs."""
    if not (kind := KINDS.get(stream.partition(":")[0])):
        raise UnreadableEvent(f"{stream} is of a kind that this release does not know: upgrade contemplator")
    state = kind.empty()
    fold(state, kind.apply, events, stream)
    try:
        return state, kind.due(state, clock.now())
    except ValidationError as error:
        first = error.errors()[0]
        raise UnreadableEvent(
            f"the setting {first['loc'][0]} of {stream} is damaged: {first['msg']}"
        ) from None
