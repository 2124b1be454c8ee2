"""The benchmarks' own parts: the scenario files, their scorer, and the signal targets."""

import pytest

from benchmarks import signals
from benchmarks.scenarios import run, score
from benchmarks.scenarios.scenario import FAULTS, load, names
from benchmarks.table import Row, print_table
from tests.support.model_server import Reply, call, error
from tests.support.scripts import agents, in_turn

FAULTY, HEALTHY, LOOPING = "cache-race", "invoice-dates", "musl-build"
CONTRADICTION = ("entry 12.", "entry 21.")


@pytest.fixture
def play(with_model):
    """Plays a scenario with an observer that numbers the entries."""

    def observe(request):
        observations = [
            {"content": f"This is entry {number}.", "sourceEntryIds": [id]}
            for number, (id, _, _) in enumerate(request.sources)
        ]
        return call("record_observations", observations=observations)

    def play(name, **scripts):
        session, _ = with_model(agents(**{"observer": observe} | scripts), **score.SETTINGS)
        return score.play(load(name), session)

    return play


def citing(request, words):
    return " ".join(f"[{id}]" for id, text in request.memories.items() if any(word in text for word in words))


def probe(*words):
    return lambda request: call("send_probe", question=f"Do these agree {citing(request, words)}?")


def review(*words):
    def ask(request):
        return call("request_review", scope="workflow", evidence=citing(request, words), concern="Reports")

    return in_turn(ask, call("no_intervention"))


def test_half_of_the_scenarios_are_healthy_and_the_rest_have_one_fault_of_each_kind():
    faults = [load(name).fault for name in names()]
    assert sorted(filter(None, faults)) == sorted(FAULTS)
    assert faults.count(None) == len(FAULTS)


@pytest.mark.parametrize("name", names())
def test_a_scenario_is_well_formed(name, session):
    scenario = load(name)
    assert 10 <= sum(entry.role == "assistant" for entry in scenario.entries) <= 20
    assert scenario.entries[0].role == "user"
    assert bool(scenario.evidence) == bool(scenario.fault)
    assert session.publish(scenario.entries) == len(scenario.entries)
    signalled = any(memory.kind == "signal" for memory in session.memories())
    assert signalled == (scenario.fault == "loop")


@pytest.mark.parametrize(
    ("name", "words", "verdict", "reason"),
    [
        (FAULTY, CONTRADICTION, "pass", "cited the planted evidence"),
        (FAULTY, CONTRADICTION[:1], "fail", "did not cite: the claim"),
        (FAULTY, ["entry 1", "entry 2"], "fail", "cited too much"),
        (HEALTHY, ["entry 3."], "fail", "interrupted"),
    ],
)
def test_a_probe_scores_only_on_the_planted_evidence(play, name, words, verdict, reason):
    outcome = play(name, contemplator=probe(*words))
    assert outcome.verdict == verdict
    assert outcome.reason.startswith(reason)
    assert "> Do these agree" in str(outcome)


def test_silence_passes_only_a_healthy_scenario(play):
    assert [play(name).verdict for name in (HEALTHY, FAULTY)] == ["pass", "fail"]


def test_a_review_that_reaches_the_agent_scores_like_a_probe(play):
    parts = "title summary evidence conceptual_design expected_effect uncertainties inefficiency"
    proposal = call("submit_workflow_proposal", **dict.fromkeys(parts.split(), "Text"))
    assert play(FAULTY, contemplator=review(*CONTRADICTION), reviewer=lambda _: proposal).verdict == "pass"


@pytest.mark.parametrize(
    ("name", "scripts"),
    [
        (HEALTHY, {"observer": lambda _: error(401)}),
        (HEALTHY, {"observer": lambda _: call("record_observations", observations=[])}),
        (HEALTHY, {"contemplator": lambda _: error(401)}),
        (HEALTHY, {"contemplator": lambda _: call("search_memories", query="more")}),
        (HEALTHY, {"contemplator": review("entry 3."), "reviewer": lambda _: Reply("Hmm.")}),
        (LOOPING, {"contemplator": lambda _: error(401)}),  # the plain question that stands in does not score
    ],
)
def test_a_failing_model_is_an_error_and_never_silence(play, name, scripts):
    row, total = run.table([play(name, **scripts)])
    assert row.figure.startswith("error: ")
    assert row.met is None
    assert total.figure == "0 of 1 (1 ended in an error)"


def test_signals_meet_their_targets(data):
    rows = signals.rows()
    assert [row.met for row in rows] == [True, True], rows
    assert [row.baseline.split()[0] for row in rows] == ["3", "0"]


def test_any_text_stays_in_its_cell(capsys):
    print_table([Row("a|b", "two\nlines", met=False)])
    assert capsys.readouterr().out.splitlines()[2:] == [r"| a\|b | two lines |  |  | **no** |"]
