"""One session, as a program sees it."""

from collections.abc import Callable, Container, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from contemplator import clock
from contemplator.core.due import Job, due
from contemplator.core.intake import fork
from contemplator.core.intake.entries import Entry, check_id
from contemplator.core.ledger import probes
from contemplator.core.ledger.ledger import Ledger, apply
from contemplator.core.ledger.probes import Probe
from contemplator.core.render import recall, render
from contemplator.core.render.recall import Memory, Passage, Recall
from contemplator.core.reports import status
from contemplator.core.search.session import search_conversation, search_memories
from contemplator.core.settings import MIN_CAP_TOKENS, SESSION_ROLES
from contemplator.core.text.clean import clean
from contemplator.core.text.lines import shorten
from contemplator.core.text.times import to_datetime
from contemplator.storage import waiting
from contemplator.storage.projector import Projector
from contemplator.storage.writer import Item, Writer
from contemplator_events.errors import BadInput, NotFound
from contemplator_events.ids import random_id
from contemplator_events.types.conversation import MemoryRetracted, SessionOpened
from contemplator_events.types.opinion import ProbeDelivered
from contemplator_events.types.records import Event, Role
from contemplator_events.types.results import ObservationRequested, SummaryRequested
from contemplator_events.types.work import RetryRequested

if TYPE_CHECKING:
    from contemplator.api.client import Client
    from contemplator.api.project import Project

MAX_FOCUS_CHARACTERS = 4000


class Session:
    """A conversation and its memory. Get one from `Client.session` or `Client.ingest`.

    It is safe to use from several threads. Reads see the branch that ends at the current leaf.
    """

    def __init__(self, client: "Client", session_id: str) -> None:
        check_id("a session", session_id)
        self.id = session_id
        self._client = client
        self._backend = backend = client._backend
        self._projector = Projector(backend.log, f"session:{session_id}", Ledger, apply)
        self._writer = Writer(backend, self._projector)

    def __repr__(self) -> str:
        return f"Session({self.id!r})"

    def publish(self, entries: Iterable[Entry]) -> int:
        """Record entries, parents first, and return how many were new. The last new one is the leaf."""
        given = list(entries)
        if not all(isinstance(entry, Entry) for entry in given):
            raise BadInput("publish takes a list of contemplator.Entry")
        return self._writer.publish(given)

    def move(self, leaf: str | None) -> None:
        """Go to another entry of the tree, or to the place before the first one."""
        self._writer.publish([], leaf=leaf)

    def fork(self, id: str) -> "Session":
        """A new session with the current branch and its memory, which is not paid for again."""
        child = self._client.session(id)
        with child._projector.read() as existing:
            if existing.position:
                raise BadInput(f"there is already a session {id!r}")
        with self._projector.read() as ledger:
            path = {node.id: node.entry for node in ledger.current().path}
            items: list[Item] = [
                Entry(**entry.model_dump(include=set(Entry.model_fields)), time=to_datetime(entry.at))
                for entry in path.values()
            ]
            items += fork.inherited(ledger, path)
            opened = SessionOpened(
                at=clock.now(), cwd=ledger.opened.cwd if ledger.opened else "", parent=self.id
            )
        child._writer.publish(items, opened=opened, atomic=True)
        return child

    def wait(self, timeout: float | None = None) -> None:
        """Observe what remains, and return when nothing is due.

        Work that has fallen back to the digest gets one more try and is not waited for after that:
        `status` has its cause.
        """
        self._request_observation()
        self._until_idle(timeout)

    def reflect(self, focus: str = "") -> None:
        """Ask for a summarizing pass over all active memories. `wait` sees it through."""
        if len(focus) > MAX_FOCUS_CHARACTERS:
            raise BadInput(f"a focus may have {MAX_FOCUS_CHARACTERS:,} characters, not {len(focus):,}")
        self._writer.publish([])
        with self._projector.read() as ledger:
            if not ledger.settings(ledger.current()).models("summarizer"):
                raise BadInput("the summarizer is off, or has no model")
            if ledger.leaf:
                request = SummaryRequested(anchor=ledger.leaf.id, id=random_id(), focus=clean(focus))
                self._writer.publish([request, *_retry(ledger)])

    def forget(self, id: str) -> None:
        """Retract a memory on every branch, with any note that rests on it alone; or a note of the project."""
        with self._projector.read() as ledger:
            if line := ledger.line(recall.bare_id(id)):
                self._writer.note(MemoryRetracted(id=line.id))
            gone = {f"{self.id}/{name}" for name in (*ledger.retracted, *([line.id] if line else []))}
        project = self._project()
        if project and line:
            project._evidence_is_gone(gone.__contains__)
        elif project and project._recall_note(id):
            project.forget(id)
        elif not line:
            raise NotFound(f"this session has no memory {shorten(id, 60)!r}")

    def render(self, leaf: str | None = None, *, cap: int | None = None) -> str:
        """The active memory at an entry (by default the leaf), in at most `cap` tokens."""
        with self._projector.read() as ledger:
            return render.render(ledger, ledger.node(leaf) if leaf else ledger.leaf, checked_cap(cap)).text

    def render_abandoned(self, left: str, target: str | None = None, *, cap: int | None = None) -> str:
        """What happened on the way to `left` that is not on the way to `target` (by default the leaf)."""
        with self._projector.read() as ledger:
            goal = ledger.node(target) if target else ledger.leaf
            return render.render_abandoned(ledger, ledger.node(left), goal, checked_cap(cap)).text

    def memories(self) -> list[Memory]:
        """Every memory on the branch, oldest first, whatever its `state`."""
        with self._projector.read() as ledger:
            return recall.all_memories(ledger, ledger.current())

    def search(self, query: str, limit: int = 8) -> list[Memory]:
        """The memories that match best, consumed and superseded ones included."""
        with self._projector.read() as ledger:
            branch = ledger.current()
            return [
                recall.describe(ledger, branch, line)
                for line in search_memories(ledger, branch, query, limit, self._client._embedder)
            ]

    def search_conversation(self, query: str, limit: int = 8) -> list[Passage]:
        """The entries that match best, each whole."""
        with self._projector.read() as ledger:
            return list(
                map(
                    recall.passage,
                    search_conversation(ledger, ledger.current(), query, limit, self._client._embedder),
                )
            )

    def recall(self, id: str) -> Recall:
        """A memory, a range, an entry or a note of the project, with its links and its exact sources."""
        try:
            return self._recall_own(id)
        except NotFound:
            if (project := self._project()) and (note := project._recall_note(id)):
                return note
            raise

    def probes(self) -> list[Probe]:
        """The probes and review notices on the branch, oldest first."""
        with self._projector.read() as ledger:
            return probes.all_probes(ledger, ledger.current())

    def deliver_probes(self) -> list[Probe]:
        """The pending probes, now recorded as delivered. Put their text in the agent's next request."""
        with self._projector.read() as ledger:
            waiting = probes.pending(ledger, ledger.current())
            leaf = ledger.leaf.id if ledger.leaf else None
            # The append is idempotent, so of two clients that race, only one writes each delivery.
            won = [probe for probe in waiting if self._writer.note(ProbeDelivered(anchor=leaf, id=probe.id))]
        return [replace(probe, state="delivered", delivered=True) for probe in won]

    def status(self) -> dict[str, Any]:
        """Pools, backlog, spend and errors, as `contemplator status --json` prints them."""
        now = clock.now()
        today = {
            "tokens": self._backend.log.spent_on(clock.utc_day(now)),
            "budget": self._backend.settings.daily_token_budget,
        }
        with self._projector.read() as ledger:
            return {"id": self.id, **status.summarize(ledger, now), "today": today}

    def _recall_own(self, id: str) -> Recall:
        with self._projector.read() as ledger:
            return recall.recall(ledger, ledger.current(), id)

    def _project(self) -> "Project | None":
        with self._projector.cached() as ledger:
            cwd = ledger.opened.cwd if ledger.opened else ""
        return self._client._project_at(cwd) if cwd and self._backend.settings.project_memory else None

    def _request_observation(self) -> None:
        with self._projector.read() as ledger:
            if not ledger.position:
                return
            self._writer.publish([])
        with self._projector.read() as ledger:
            branch = ledger.current()
            events = _retry(ledger)
            unasked = branch.backlog_tokens and branch.observe_through < len(branch.path) - 1
            if branch.leaf and unasked and ledger.settings(branch).models("observer"):
                events.append(ObservationRequested(anchor=branch.leaf.id, at=clock.now()))
            self._writer.publish(events)

    def _until_idle(
        self,
        timeout: float | None,
        progress: Callable[[Ledger, list[Job]], Any] | None = None,
        roles: Container[Role] = SESSION_ROLES,
    ) -> None:
        def awaited(ledger: Ledger, now: int) -> list[Job]:
            return [job for job in due(ledger, now) if job.role in roles]

        waiting.until_idle(self._backend, self._projector, awaited, timeout, progress)


def _retry(ledger: Ledger) -> list[Event]:
    held_back = any(health.rest_until or health.deferred_inputs for health in ledger.work.health.values())
    return [RetryRequested(at=clock.now())] if held_back else []


def checked_cap(cap: int | None) -> int | None:
    if cap is not None and cap < MIN_CAP_TOKENS:
        raise BadInput(f"the cap must be at least {MIN_CAP_TOKENS} tokens, not {cap}")
    return cap
