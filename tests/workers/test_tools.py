"""The agents' tools: one model gives the schema that a provider sees, and parses what comes back."""

from contextlib import nullcontext
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contemplator.replay.source import from_file
from contemplator_workers.agents import reviewer_tools
from contemplator_workers.agents.agent import AgentInput
from contemplator_workers.agents.consolidator import RecordScenes
from contemplator_workers.agents.contemplator import NoIntervention, RequestReview, SendProbe
from contemplator_workers.agents.dreamer_tools import RecordNotes
from contemplator_workers.agents.observer import Observer
from contemplator_workers.agents.observer_tools import RecordObservations
from contemplator_workers.agents.reading import Recall, SearchMemories
from contemplator_workers.agents.summarizer import Summarize

REQUIRED = {
    RecordObservations: "observations",
    Summarize: "summaries",
    SearchMemories: "query",
    Recall: "id",
    SendProbe: "question",
    RequestReview: "scope evidence concern review_focus",
    NoIntervention: "",
    RecordNotes: "notes",
    RecordScenes: "scenes",
    reviewer_tools.RecallWithLinks: "id",
    reviewer_tools.SearchChatHistory: "pattern",
    reviewer_tools.ReadChatHistory: "entry_id",
    reviewer_tools.WorkflowProposal: "title summary evidence inefficiency conceptual_design expected_effect "
    "uncertainties",
    reviewer_tools.SoftwareProposal: "title summary evidence structural_issue preserved_behavior "
    "conceptual_design expected_effect uncertainties",
    reviewer_tools.NoProposal: "reason evidence_reviewed",
}
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("text"), inner),
    max_leaves=3,
)


def parts(schema):
    yield schema
    for child in (*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])):
        yield from parts(child)


def damaged(schema):
    """Values of a schema's shape, with anything in the place of any part."""
    if "properties" in schema:
        fields = {name: damaged(field) for name, field in schema["properties"].items()}
        return st.fixed_dictionaries({}, optional=fields) | JSON
    return st.lists(damaged(schema["items"]), max_size=2) | JSON if "items" in schema else JSON


@pytest.mark.parametrize("tool", REQUIRED)
def test_a_schema_has_its_required_arguments_and_only_basic_keywords(tool):
    parameters = tool.definition()["parameters"]
    assert parameters.get("required", []) == REQUIRED[tool].split()
    for part in parts(parameters):
        assert part.keys() <= {"type", "description", "enum", "required", "properties", "items"}
        assert bool(part.get("properties")) == (part["type"] == "object")


@pytest.mark.parametrize("tool", REQUIRED)
@settings(max_examples=25)
@given(data=st.data())
def test_any_arguments_are_parsed(tool, data):
    assert isinstance(tool.model_validate(data.draw(damaged(tool.definition()["parameters"]))), tool)


def test_other_names_and_shapes_are_read():
    call = RecordObservations.model_validate(
        {
            "Observations": '[{"text": " A ", "source_ids": "[e1], e2", "basis": "USER"}, "junk"]',
            "open_threads": ["B [e1]", {"content": "C", "id": "e2"}],
        }
    )
    assert [(item.content, item.sources, item.basis) for item in call.observations] == [
        ("A", ["e1", "e2"], "user"),
        ("", [], ""),
    ]
    assert [(thread.text, thread.sources) for thread in call.open_threads] == [("B [e1]", []), ("C", ["e2"])]
    summaries = Summarize.model_validate({"summaries": ["A", {"summary": "B"}]}).summaries
    assert [summary.text for summary in summaries] == ["A", "B"]


def test_a_missing_list_is_not_an_empty_one():
    call = RecordObservations.model_validate({"openThreads": [], "nextAction": None})
    assert (call.observations, call.open_threads, call.next_action) == (None, [], None)


def test_a_trigger_keeps_its_spaces():
    call = RecordNotes.model_validate({"notes": {"trigger": {"Value": "rm "}}})
    assert call.notes[0].trigger.value == "rm "


def test_the_prompts_version_covers_its_tools():
    recording = from_file(Path(__file__).parents[1] / "golden/format-1.jsonl")
    started = next(event for _, event in recording.find("job_started") if event.role == "observer")
    ledger = recording.ledger(started.position)
    branch = ledger.current()
    agent = Observer(
        AgentInput(ledger, branch, ledger.settings(branch), 0, started.at, lambda: nullcontext(ledger))
    )
    before = agent.prompt_version
    agent.offer(Recall, str)
    assert agent.prompt_version != before
