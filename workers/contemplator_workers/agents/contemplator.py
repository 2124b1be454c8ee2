"""The contemplator: new memories in; silence, one probe or one request for a review out."""

from typing import Annotated, Any, get_args

from contemplator.core.arguments import (
    Keyword,
    Prose,
    Text,
    Tool,
    choices,
)
from contemplator.core.ledger import probes
from contemplator.core.text.lines import one_line, shorten
from contemplator_events.ids import fingerprint
from contemplator_events.types.opinion import (
    ContemplationRecorded,
    Outcome,
    ProbeRaised,
    ReviewRequested,
    Scope,
)
from contemplator_events.types.records import Event
from contemplator_workers.agents.agent import AgentInput, Refused
from contemplator_workers.agents.briefing import briefing
from contemplator_workers.agents.reading import (
    ReadingAgent,
    Recall,
    SearchMemories,
    entries_behind,
    standing_citations,
)

MAX_PROBE_CHARACTERS = 1500
MAX_FIELD_CHARACTERS = 2000
MAX_NOTE_CHARACTERS = 300
MAX_OPEN_REVIEWS = 3


class SendProbe(Tool):
    """Ask the agent one cited question."""

    name = "send_probe"

    question: Text


class RequestReview(Tool):
    """Commission a deeper review."""

    name = "request_review"

    scope: Annotated[Keyword, choices(Scope)]
    evidence: Prose
    concern: Prose
    review_focus: Prose
    constraints: Prose = ""


class NoIntervention(Tool):
    """End without a word to the agent."""

    name = "no_intervention"

    note: Text = ""


class Contemplator(ReadingAgent):
    """Reads the new memories, and decides whether the agent should be questioned."""

    role = "contemplator"
    corrections = 2

    def __init__(self, given: AgentInput) -> None:
        reviews = bool(given.settings.models("reviewer"))
        super().__init__(given, max_read_tokens=12_000, reviewer=reviews)
        self.offer(SearchMemories, self.search_memories)
        self.offer(Recall, self.recall)
        self.offer(SendProbe, self.send_probe)
        if reviews:
            self.offer(RequestReview, self.request_review)
        self.offer(NoIntervention, self.no_intervention)
        self.max_output = min(self.max_output, 8000)
        self._now = given.now
        self._cooldown_turns = probes.cooldown_left(given.branch, given.settings)
        self._through = given.branch.opinion.sequence[-1].id
        text, self.inputs, self.size = briefing(given, self._cooldown_turns)
        self.opening = [text]
        self._events: list[Event] = []

    def send_probe(self, call: SendProbe) -> str:
        self._only_once()
        question = one_line(call.question)
        if len(question) > MAX_PROBE_CHARACTERS:
            raise Refused(f"A probe may have {MAX_PROBE_CHARACTERS} characters. Ask it more briefly.")
        with self.looking() as (ledger, branch):
            cites = standing_citations(ledger, branch, question)
            evidence = entries_behind(ledger, cites)
            repeated = probes.repeats_a_probe(branch, evidence)
        # These two end the run. Telling the model why would only invite another wording.
        if self._cooldown_turns:
            return self._end("silence", f"Held back by the cooldown: {question}")
        if repeated:
            return self._end("silence", f"Held back, as its evidence was raised before: {question}")
        probe_id = fingerprint("probe", question, self.leaf)
        probe = ProbeRaised(
            anchor=self.leaf, id=probe_id, at=self._now, text=question, cites=cites, evidence=evidence
        )
        return self._end("probe", question, probe)

    def request_review(self, call: RequestReview) -> str:
        self._only_once()
        scope: Any = call.scope
        grounds, concern, focus, constraints = (
            shorten(text, MAX_FIELD_CHARACTERS)
            for text in (call.evidence, call.concern, call.review_focus, call.constraints)
        )
        if scope not in get_args(Scope) or not concern:
            raise Refused('A review needs a `concern`, and a `scope` of "workflow" or "software".')
        with self.looking() as (ledger, branch):
            cites = standing_citations(ledger, branch, f"{grounds} {concern} {focus} {constraints}")
            evidence = entries_behind(ledger, cites)
            if probes.same_review(branch, evidence, concern):
                return self._end("silence", f"Joined to an earlier review of the same: {concern}")
            if len(probes.open_reviews(ledger, branch)) >= MAX_OPEN_REVIEWS:
                return self._end(
                    "silence", f"Held back, as {MAX_OPEN_REVIEWS} reviews are waiting: {concern}"
                )
        request = ReviewRequested(
            anchor=self.leaf,
            id=fingerprint("review", scope, concern, self.leaf),
            at=self._now,
            scope=scope,
            grounds=grounds,
            concern=concern,
            focus=focus,
            constraints=constraints,
            cites=cites,
            evidence=evidence,
        )
        return self._end("review", concern, request)

    def no_intervention(self, call: NoIntervention) -> str:
        self._only_once()
        return self._end("silence", call.note)

    def give_up(self, reason: str) -> None:
        self._end("stopped", reason)

    def results(self) -> list[Event]:
        return self._events

    def _only_once(self) -> None:
        if self.done:
            raise Refused("The run already has its outcome.")

    def _end(self, outcome: Outcome, note: str, *events: Event) -> str:
        record = ContemplationRecorded(
            anchor=self.leaf,
            at=self._now,
            through=self._through,
            outcome=outcome,
            note=shorten(note, MAX_NOTE_CHARACTERS),
            paused=bool(self._cooldown_turns),
        )
        self._events, self.done = [*events, record], True
        return "Recorded."
