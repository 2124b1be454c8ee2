"""A session's conversation, ready to be published again with none of its memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from contemplator import clock, config
from contemplator.core.baseline import BASELINE
from contemplator.core.intake.entries import Item
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.settings import ROLES, SessionSettings, Settings
from contemplator.core.text.lines import shorten
from contemplator.engine.ingest import turns
from contemplator.engine.session import SessionStream
from contemplator.replay.source import Recording
from contemplator_events.errors import BadInput
from contemplator_events.types.conversation import EntryRecorded, LeafMoved, MemoryRetracted, SessionOpened
from contemplator_events.types.results import SettingsChanged

# What would keep a newly chosen model from playing every role, or describes the old one.
_WITH_THE_MODEL = {"passive", "fallback_models", "model_window", *(f"{role}_model" for role in ROLES)}


def choices(model: str | None, assignments: Sequence[str]) -> dict[str, Any]:
    """The settings of `--model` and `--set`, checked. An empty value is None, which means the default."""
    written: dict[str, Any] = {"model": model} if model else {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise BadInput(f"--set takes NAME=VALUE, not {shorten(assignment, 60)!r}")
        written[config.setting_name(name.strip())] = config.json_or_text(value)
    cleared = {name: None for name in SessionSettings.model_fields if written.get(name) == ""}
    problems: list[config.Problem] = []
    given = {name: value for name, value in written.items() if name not in cleared}
    chosen = config.check(given, "--set", problems, SessionSettings)
    if problems:
        raise BadInput(problems[0].text)
    if chosen.get("relay"):
        raise BadInput("--set: a rerun has no Pi to relay to, so name a model with --model")
    return chosen | cleared


@dataclass(frozen=True)
class Rerun:
    original: Ledger
    settings: Settings
    items: list[Item]

    @classmethod
    def of(cls, recording: Recording, own: Settings, chosen: dict[str, Any]) -> "Rerun":
        """The original's settings stand in for the defaults. The user's `own` and `chosen` ones outrank them."""
        given = own.model_dump(include=own.model_fields_set) | chosen
        outranked = {"relay", *given, *(_WITH_THE_MODEL if "model" in given else ())}

        def kept(values: dict[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in values.items() if name not in outranked}

        ledger = Ledger()
        items: list[Item] = []
        for event in recording.play(ledger):
            if isinstance(event, EntryRecorded | LeafMoved):
                items.append(event)
            elif isinstance(event, SettingsChanged) and (values := kept(event.values)):
                items.append(event.model_copy(update={"values": values}))
        if not ledger.nodes:
            raise BadInput(f"session {recording.id} has no entries to play again")
        values = config.check(kept(BASELINE | ledger.configured), "the original", [], SessionSettings) | given
        settings = Settings.model_validate(
            {name: value for name, value in values.items() if value is not None}
        )
        # Retractions go first, so that no model is sent an entry whose line the user took back.
        return cls(
            ledger, settings, [*(MemoryRetracted(id=name) for name in sorted(ledger.retracted)), *items]
        )

    def publish(self, session: SessionStream, stepwise: bool) -> Iterator[int]:
        """Yields the number of each turn once it is published. Unless `stepwise`, there is only one."""
        if session.exists():
            raise BadInput(f"there is already a session {session.id!r}")
        opened = SessionOpened(at=clock.now())  # no parent to inherit from, and no project
        for number, turn in enumerate(self._turns() if stepwise else [self.items], 1):
            session.publish(turn, opened=opened)
            yield number

    def _turns(self) -> Iterator[list[Item]]:
        """A move of the leaf starts a turn, so that work on the branch that is left comes first."""
        moves = [index for index, item in enumerate(self.items) if isinstance(item, LeafMoved)]
        for start, stop in zip([0, *moves], [*moves, None], strict=True):
            yield from filter(None, turns(self.items[start:stop]))
