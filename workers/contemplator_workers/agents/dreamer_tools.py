"""The dreamer's tool."""

from typing import Annotated, Any, Literal

from pydantic import Field, WithJsonSchema

from contemplator.core.arguments import (
    Arguments,
    Ids,
    Keyword,
    OptionalItems,
    Text,
    Tool,
    choices,
)
from contemplator_events.types.project import Trigger


class ProposedTrigger(Arguments):
    """A trigger exactly as the model wrote it, since a space in a pattern matters. `Trigger` checks it."""

    kind: Annotated[Any, choices(Trigger.model_fields["kind"].annotation)]
    value: Annotated[Any, WithJsonSchema({"type": "string"})] = Field(
        description="A text, an RE2 pattern, a tool's name or a glob."
    )
    action: Annotated[Any, choices(Trigger.model_fields["action"].annotation)]


class ProposedNote(Arguments):
    """One change to the notes, not yet checked. `notes` are the ids of the known notes that it concerns."""

    action: Annotated[Keyword, choices(Literal["store", "skip", "update", "merge"])]
    category: Keyword = ""
    text: Text = ""
    evidence: Ids
    notes: Ids = []
    trigger: ProposedTrigger | None = None


class RecordNotes(Tool):
    """Store, reinforce, update or merge notes."""

    name = "record_notes"

    notes: OptionalItems[ProposedNote]
