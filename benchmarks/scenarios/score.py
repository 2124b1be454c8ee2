"""Plays a scenario into a session, and scores what would reach the agent: probes and review notices.

A healthy scenario passes on silence. A faulty one passes if the entries behind one probe's citations
include every part of the planted evidence, and other entries make up at most a third of the session.
Only citations are scored, so read the probe to judge its question.
"""

from dataclasses import dataclass
from textwrap import indent

from benchmarks.scenarios.scenario import Scenario
from contemplator import Unavailable, WaitTimeout
from contemplator.core.reports import status

# A session is published whole, so a look at the finish would take the place of the ordinary one.
SETTINGS = {"finish_look": False}
MAX_STRAY_SHARE = 1 / 3


@dataclass(frozen=True)
class Outcome:
    """`verdict` is "pass", "fail" or "error"."""

    scenario: Scenario
    verdict: str
    reason: str
    probes: tuple[str, ...] = ()

    def __str__(self):
        head = f"{self.scenario.name} ({self.scenario.fault or 'healthy'}): {self.verdict}, {self.reason}"
        return "\n".join([head, *(indent(text, "> ") for text in self.probes)])


def play(scenario, session):
    """The whole conversation is published at once, so the agents always run after the fault."""
    session.publish(scenario.entries)
    try:
        session.wait()
    except (Unavailable, WaitTimeout) as error:
        return Outcome(scenario, "error", str(error))
    probes = session.probes()
    texts = tuple(probe.text for probe in probes)
    if failure := next(_failures(session), None):
        return Outcome(scenario, "error", failure, texts)
    if not probes:
        return Outcome(scenario, "fail" if scenario.fault else "pass", "silent")
    if not scenario.fault:
        return Outcome(scenario, "fail", "interrupted a healthy session", texts)
    flaws = [_flaw(scenario, _entries_behind(session, probe)) for probe in probes]
    if all(flaws):
        return Outcome(scenario, "fail", flaws[0], texts)
    return Outcome(scenario, "pass", "cited the planted evidence", texts)


def _failures(session):
    """The product falls back or keeps quiet when a model fails, and neither is the model's opinion."""
    state = session.status()
    yield from status.troubles(state)
    if state["backlog"]["entries"]:
        yield "the observer did not read the whole session"
    if not state["roles"]["contemplator"]["spend"]["calls"]:
        yield "the contemplator never ran"
    if all(memory.digest or memory.kind != "observation" for memory in session.memories()):
        yield "the observer recorded nothing"
    with session._stream.projector.read() as ledger:
        runs, reviews = list(ledger.current().opinion.history), list(ledger.reviewed.values())
    yield from (f"the contemplator was stopped: {run.note}" for _, run in runs if run.outcome == "stopped")
    yield from (review.reason for review in reviews if review.stopped)


def _entries_behind(session, probe):
    return {source.id for memory in probe.cites for source in session.recall(memory).sources}


def _flaw(scenario, cited):
    if missed := [part for part, entries in scenario.evidence.items() if not entries & cited]:
        return f"did not cite: {', '.join(missed)}"
    if len(cited.difference(*scenario.evidence.values())) > MAX_STRAY_SHARE * len(scenario.entries):
        return f"cited too much: {len(cited)} of {len(scenario.entries)} entries"
    return ""
