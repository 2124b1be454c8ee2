"""Probes: their state on a branch, and the rules that code holds every one of them to."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from contemplator.core.ledger.branch import Branch
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.ledger.tree import Node
from contemplator.core.settings import SessionSettings
from contemplator.core.text.times import to_datetime
from contemplator_events.types.opinion import Concern, ProbeRaised, ReviewRequested

MAX_COMPARED = 100  # earlier probes or reviews

OUTCOME_WORDS = {
    "changed_course": "changed course",
    "answered": "answered with evidence",
    "ignored": "ignored",
    "mistaken": "mistaken",
}


@dataclass(frozen=True)
class Probe:
    """A question for the agent (`kind` "probe"), or the notice of a review ("review").

    `state` is "pending", "delivered", or "dropped" where its evidence or its branch no longer stands.
    `concern` is the kind of mistake that it asks about. `outcome` is empty until a later look has judged what
    followed: "changed_course", "answered", "ignored" or "mistaken".
    """

    id: str
    kind: str
    text: str
    time: datetime
    cites: tuple[str, ...]
    state: str
    delivered: bool
    concern: str = "other"
    outcome: str = ""
    at_finish: bool = False


def all_probes(ledger: Ledger, branch: Branch) -> list[Probe]:
    return [_describe(ledger, branch, event) for _, event in branch.opinion.probes.values()]


def pending(ledger: Ledger, branch: Branch) -> list[Probe]:
    probes = (_describe(ledger, branch, event) for event in branch.opinion.undelivered.values())
    return [probe for probe in probes if probe.state == "pending"]


def state_of(ledger: Ledger, branch: Branch, probe: ProbeRaised) -> str:
    if probe.id in branch.opinion.delivered:
        return "delivered"
    fallen = probe.id in ledger.left_behind or not all(stands(ledger, branch, cited) for cited in probe.cites)
    return "dropped" if fallen else "pending"


def stands(ledger: Ledger, branch: Branch, memory_id: str) -> bool:
    return not any(memory_id in ids for ids in (ledger.retracted, branch.superseded_by, branch.withdrawn))


def cooldown_left(branch: Branch, settings: SessionSettings) -> int:
    """How many more turns must pass before the next probe."""
    last, leaf = branch.opinion.last_question, branch.leaf
    return max(0, settings.probe_cooldown_turns - (leaf.turns - last[0].turns)) if last and leaf else 0


def distrusted(branch: Branch, settings: SessionSettings) -> set[Concern]:
    """The kinds of probe that must wait. Of a kind's latest four, each that was mistaken doubles its cooldown."""
    judged: dict[Concern, list[tuple[Node, bool]]] = {}
    for name, verdict in list(branch.opinion.verdicts.items())[-MAX_COMPARED:]:
        if raised := branch.opinion.probes.get(name):
            judged.setdefault(raised[1].concern, []).append((raised[0], verdict == "mistaken"))
    waiting = set()
    for concern, history in judged.items():
        mistakes = sum(mistaken for _, mistaken in history[-4:])
        turns = branch.path[-1].turns - history[-1][0].turns
        if mistakes >= 2 and turns < max(settings.probe_cooldown_turns, 5) * 2**mistakes:
            waiting.add(concern)
    return waiting


def unjudged(branch: Branch) -> tuple[Node, ProbeRaised] | None:
    """The latest probe that the agent has had a turn to react to and no look has judged, with where it arrived."""
    opinion = branch.opinion
    for name, arrival in islice(reversed(opinion.delivered.items()), 3):
        raised = opinion.probes.get(name)
        has_reacted = branch.passes and branch.passes[-1].turns > arrival.turns
        if raised and raised[1].kind == "probe" and name not in opinion.verdicts and has_reacted:
            return arrival, raised[1]
    return None


def repeats_a_probe(branch: Branch, evidence: Iterable[str]) -> bool:
    """Judged by the entries behind the citations, so neither new wording nor a summary gets past."""
    entries = set(evidence)
    latest = list(branch.opinion.probes.values())[-MAX_COMPARED:]
    earlier = [probe.evidence for _, probe in latest if probe.kind == "probe"]
    return _mostly_in(entries, earlier) or (bool(earlier) and not entries.difference(*earlier))


def same_review(branch: Branch, evidence: Iterable[str], concern: str) -> ReviewRequested | None:
    """An earlier request, on mostly the same entries, that shares half of the concern's words."""
    entries, words = set(evidence), _words(concern)
    for request in list(branch.opinion.reviews.values())[-MAX_COMPARED:]:
        theirs = _words(request.concern)
        if _mostly_in(entries, [request.evidence]) and 2 * len(words & theirs) >= len(words | theirs):
            return request
    return None


def open_reviews(ledger: Ledger, branch: Branch) -> list[ReviewRequested]:
    return [request for request in branch.opinion.reviews.values() if request.id not in ledger.reviewed]


def _mostly_in(entries: set[str], earlier: Iterable[tuple[str, ...]]) -> bool:
    return any(2 * len(entries.intersection(evidence)) > len(entries) for evidence in earlier)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def _describe(ledger: Ledger, branch: Branch, event: ProbeRaised) -> Probe:
    state = state_of(ledger, branch, event)
    return Probe(
        event.id, event.kind, event.text, to_datetime(event.at), event.cites, state, state == "delivered",
        event.concern, branch.opinion.verdicts.get(event.id, ""), event.at_finish,
    )  # fmt: skip
