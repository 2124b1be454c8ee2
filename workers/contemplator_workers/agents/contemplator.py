"""The contemplator: new memories in; silence, one probe or one request for a review out."""

from typing import Annotated, Any, get_args

from contemplator.core.arguments import (
    Keyword,
    Prose,
    Text,
    Tool,
    choices,
)
from contemplator.core.due import finish_to_look_at
from contemplator.core.intake.memories import one_of
from contemplator.core.ledger import probes
from contemplator.core.text.lines import one_line, shorten
from contemplator_events.ids import fingerprint
from contemplator_events.types.opinion import (
    Concern,
    ContemplationRecorded,
    Outcome,
    ProbeRaised,
    ReviewRequested,
    Scope,
    Verdict,
)
from contemplator_events.types.records import Event
from contemplator_workers.agents.agent import AgentInput, Refused
from contemplator_workers.agents.briefing import Briefing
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


class Ending(Tool):
    """A call that ends the run."""

    verdict: Annotated[Keyword, choices(Verdict)] = ""


class SendProbe(Ending):
    """Ask the agent one cited question."""

    name = "send_probe"

    question: Text
    concern: Annotated[Keyword, choices(Concern)] = ""


class RequestReview(Ending):
    """Commission a deeper review."""

    name = "request_review"

    scope: Annotated[Keyword, choices(Scope)]
    evidence: Prose
    concern: Prose
    review_focus: Prose
    constraints: Prose = ""


class NoIntervention(Ending):
    """End without a word to the agent."""

    name = "no_intervention"

    note: Text = ""


class Contemplator(ReadingAgent):
    """Reads the new memories, and decides whether the agent should be questioned."""

    role = "contemplator"
    corrections = 2

    def __init__(self, given: AgentInput) -> None:
        branch, settings = given.branch, given.settings
        finish = finish_to_look_at(branch, settings)
        reviews = bool(settings.models("reviewer")) and not finish
        super().__init__(given, max_read_tokens=12_000, reviewer=reviews, finish=bool(finish))
        self.offer(SearchMemories, self.search_memories)
        self.offer(Recall, self.recall)
        self.offer(SendProbe, self.send_probe)
        if reviews:
            self.offer(RequestReview, self.request_review)
        self.offer(NoIntervention, self.no_intervention)
        self.max_output = min(self.max_output, 8000)
        self._now = given.now
        self._finish = finish.id if finish else ""
        # The look at the finish comes once for each prompt, and is the last chance.
        self._cooldown_turns = 0 if finish else probes.cooldown_left(branch, settings)
        self._distrusted = probes.distrusted(branch, settings)
        self._unjudged = probes.unjudged(branch)
        self._verdicts: dict[str, Verdict] = {}
        self._through = branch.opinion.sequence[-1].id if branch.opinion.sequence else ""
        briefing = Briefing(given, self._cooldown_turns, finish)
        self.inputs, self.size = briefing.inputs, briefing.size
        self.opening = [briefing.rules] if briefing.rules else []
        self.closing = [briefing.news]
        self._events: list[Event] = []

    def send_probe(self, call: SendProbe) -> str:
        self._begin_ending(call)
        question = one_line(call.question)
        if len(question) > MAX_PROBE_CHARACTERS:
            raise Refused(f"A probe may have {MAX_PROBE_CHARACTERS} characters. Ask it more briefly.")
        with self.looking() as (ledger, branch):
            cites = standing_citations(ledger, branch, question)
            evidence = entries_behind(ledger, cites)
            repeated = probes.repeats_a_probe(branch, evidence)
        # These end the run. Telling the model why would only invite another wording.
        if self._cooldown_turns:
            return self._end("silence", f"Held back by the cooldown: {question}")
        if repeated:
            return self._end("silence", f"Held back, as its evidence was raised before: {question}")
        concern: Any = one_of(call.concern, Concern, "other")
        if concern in self._distrusted:
            return self._end("silence", f"Held back, as probes of its kind have been mistaken: {question}")
        probe = ProbeRaised(
            anchor=self.leaf,
            id=fingerprint("probe", question, self.leaf),
            at=self._now,
            text=question,
            cites=cites,
            evidence=evidence,
            concern=concern,
            at_finish=bool(self._finish),
        )
        return self._end("probe", question, probe)

    def request_review(self, call: RequestReview) -> str:
        self._begin_ending(call)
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
        self._begin_ending(call)
        return self._end("silence", call.note)

    def give_up(self, reason: str) -> None:
        self._end("stopped", reason)

    def results(self) -> list[Event]:
        return self._events

    def _begin_ending(self, call: Ending) -> None:
        if self.done:
            raise Refused("The run already has its outcome.")
        verdict: Any = one_of(call.verdict, Verdict, "")
        if verdict and self._unjudged:
            self._verdicts[self._unjudged[1].id] = verdict

    def _end(self, outcome: Outcome, note: str, *events: Event) -> str:
        record = ContemplationRecorded(
            anchor=self.leaf,
            at=self._now,
            through=self._through,
            outcome=outcome,
            note=shorten(note, MAX_NOTE_CHARACTERS),
            paused=bool(self._cooldown_turns),
            finish=self._finish,
            verdicts=self._verdicts,
        )
        self._events, self.done = [*events, record], True
        return "Recorded."
