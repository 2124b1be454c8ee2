"""The observer's tool."""

from typing import Annotated, Literal

from pydantic import AliasChoices, Field, WithJsonSchema

from contemplator.core.arguments import (
    Arguments,
    Ids,
    Keyword,
    OptionalItems,
    Text,
    TextItem,
    Tool,
    choices,
)
from contemplator_events.types.records import Relevance, Retention

_CITED_SENTENCE = WithJsonSchema(
    {"type": "string", "description": "One sentence, ending in its entry ids in square brackets."}
)


class Observation(Arguments):
    """One observation as the model wrote it, not yet checked."""

    content: Text = Field(validation_alias=AliasChoices("content", "text", "observation"))
    sources: Ids = Field(validation_alias=AliasChoices("sourceEntryIds", "sourceIds", "sources"))
    basis: Annotated[Keyword, choices(Literal["user", "tool", "agent"])] = ""
    relevance: Annotated[Keyword, choices(Relevance)] = ""
    retention: Annotated[Keyword, choices(Retention)] = ""
    supersedes: Ids = []


class Thread(TextItem):
    """An open thread or the next action. Its ids are in its text, or in `sources`."""

    text: Text = Field("", validation_alias=AliasChoices("content", "text"))
    sources: Ids = Field([], validation_alias=AliasChoices("sourceEntryIds", "id"))


class RecordObservations(Tool):
    """Store the observations on the new entries."""

    name = "record_observations"

    observations: OptionalItems[Observation]
    open_threads: OptionalItems[Annotated[Thread, _CITED_SENTENCE]] = Field(
        None, validation_alias=AliasChoices("openThreads")
    )
    next_action: Annotated[OptionalItems[Thread], _CITED_SENTENCE] = Field(
        None, validation_alias=AliasChoices("nextAction")
    )
