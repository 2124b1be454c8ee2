"""The reviewer's tools."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from contemplator.core.arguments import (
    Count,
    Prose,
    Text,
    Tool,
)
from contemplator_workers.agents.reading import Recall

MAX_CONTEXT_ENTRIES = 10


def _context_entries(value: Any) -> int:
    return min(max(value, 0), MAX_CONTEXT_ENTRIES) if isinstance(value, int) else 1


ContextEntries = Annotated[int, BeforeValidator(_context_entries)]
Title = Annotated[Prose, Field(description="A few words.")]
Summary = Annotated[Prose, Field(description="Two or three sentences.")]
Evidence = Annotated[
    Prose, Field(description="What was found, for and against, with memory ids in square brackets.")
]
Design = Annotated[Prose, Field(description="What should be true instead.")]


class RecallWithLinks(Recall):
    """Read a memory with its links and its sources."""


class SearchChatHistory(Tool):
    """Search the conversation with an RE2 regular expression, newest first."""

    name = "search_chat_history"

    pattern: Text
    case_sensitive: Annotated[bool, BeforeValidator(lambda value: value is True)] = False
    limit: Count = None


class ReadChatHistory(Tool):
    """Read an entry of the conversation, with up to ten entries on each side."""

    name = "read_chat_history"

    entry_id: Text
    context_before: ContextEntries = 1
    context_after: ContextEntries = 1


# A proposal's memory has its fields in the order in which they are declared.
class WorkflowProposal(Tool):
    """End with a proposal about how the work is done."""

    name = "submit_workflow_proposal"

    title: Title
    summary: Summary
    evidence: Evidence
    inefficiency: Prose = Field(description="What is being wasted, and why.")
    conceptual_design: Design
    expected_effect: Prose
    uncertainties: Prose


class SoftwareProposal(Tool):
    """End with a proposal about the software's design."""

    name = "submit_software_proposal"

    title: Title
    summary: Summary
    evidence: Evidence
    structural_issue: Prose = Field(description="The cause that the symptoms share.")
    preserved_behavior: Prose = Field(description="What must not change.")
    conceptual_design: Design
    expected_effect: Prose
    uncertainties: Prose


class NoProposal(Tool):
    """End with no proposal. The agent is told nothing."""

    name = "review_concluded_no_proposal"

    reason: Text
    evidence_reviewed: Text
    reconsider_if: Text = ""
