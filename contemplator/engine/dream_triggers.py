"""What a live session does for its project.

It keeps its handoff current, takes up what earlier sessions left unobserved, and asks for a dream every few
prompts, when idle, on a timer, and at quit.
"""

from contextlib import suppress
from functools import cached_property

from contemplator import clock
from contemplator.core.due import due as session_due
from contemplator.core.project.ledger import ProjectLedger, due
from contemplator.core.settings import SessionSettings
from contemplator.core.text.times import HOUR_MS
from contemplator.engine import dreams, handoffs
from contemplator.engine.project import ProjectStream
from contemplator_events.errors import Deleted, UnreadableEvent
from contemplator_events.redis.relay import Relay
from contemplator_events.types.project import SessionOffered


class DreamTriggers:
    """Counts a live session's prompts and idle time, and asks its project for a dream when one is due."""

    def __init__(self, project: ProjectStream, session: str, subagent: bool) -> None:
        self.asked_at: int | None = None
        """The project's log position when this session first asked for a dream."""
        self.awaited_since: int | None = None
        """Likewise for a dream that the user is waiting to hear of."""
        self.is_subagent = subagent
        self._project, self._session = project, session
        self._handed_off_at: tuple[int, int, bool] | None = None
        self._taking_up: list[str] | None = None
        self._joined = False
        self._prompts = 0
        self._last_entry_at = 0  # 0 while there is nothing new since the last request
        self._last_request_at = 0

    @cached_property
    def left_unobserved(self) -> list[str]:
        """The earlier sessions whose ends this one takes up. A host that lends its model must lend it to them too."""
        if not self._captures(self._project.backend.settings):
            return []
        left: list[str] = []
        with (
            suppress(UnreadableEvent),
            self._project.read() as ledger,
        ):  # a session can do without its project
            left = [
                name for name, last in ledger.handoffs.items() if last.unobserved and name != self._session
            ]
        relay = Relay(self._project.backend.store)
        return [name for name in left[-handoffs.RECENT_SESSIONS :] if not relay.hosts(f"session:{name}")]

    def heard(self, settings: SessionSettings, prompts: int, answered: bool) -> None:
        """New entries have been published."""
        if not self._captures(settings):
            return
        if not self._joined:
            # At once, so that the next session finds this one even if it ends abruptly.
            with self._project.read():
                self._project.append(SessionOffered(session=self._session, at=clock.now()))
            self._joined = True
        self._hand_off(has_prompt=prompts > 0)
        self._prompts, self._last_entry_at = self._prompts + prompts, clock.now()
        if self._prompts >= settings.dream_every_turns and answered:
            self.request(settings)

    def is_idle(self, settings: SessionSettings) -> bool:
        return (
            bool(self._last_entry_at)
            and clock.now() - self._last_entry_at >= settings.dream_idle_seconds * 1000
        )

    def on_the_timer(self, settings: SessionSettings) -> None:
        """Call it every few seconds, off the agent's way."""
        if self._captures(settings):
            self._hand_off(has_prompt=False)
            self._take_up(settings)
        with self._project.cached() as ledger:
            waiting = bool(ledger.pending) or bool(self._last_entry_at)
            since = max(ledger.quiet_since, self._last_request_at)
        if waiting and clock.now() - since >= settings.dream_interval_hours * HOUR_MS:
            self.request(settings)

    def at_the_end(self, settings: SessionSettings) -> bool:
        if self._joined and self._captures(settings):
            handoffs.record(self._project, self._session, is_last=True)
        return self._joined and self.request(settings)

    def by_hand(self, settings: SessionSettings) -> str:
        if self.is_subagent:
            return "The dream was skipped: a subagent's session never dreams."
        if skipped := dreams.why_not(settings):
            return skipped
        self.awaited_since = self._ask(settings, self._project.sessions_to_offer(), True)
        return "Dreaming in the background."

    def request(self, settings: SessionSettings) -> bool:
        self._prompts, self._last_entry_at, self._last_request_at = 0, 0, clock.now()
        if not self._dreams_unasked(settings):
            return False
        recent = handoffs.recent(self._project, self._session)
        with self._project.read() as ledger:
            left_over = [left.session for left in recent if handoffs.undistilled(ledger, left)]
        self._ask(settings, [*reversed(left_over), *([self._session] if self._joined else [])], False)
        return True

    def report(self, ledger: ProjectLedger) -> str:
        """What came of the dream that the user asked for, once, when it has ended."""
        if self.awaited_since is None or any(job.awaited for job in due(ledger, clock.now())):
            return ""
        since, self.awaited_since = self.awaited_since, None
        return dreams.report(ledger, since)

    def _hand_off(self, has_prompt: bool) -> None:
        """Store the handoff after a prompt, and when the session's memory has changed."""
        if not self._joined:
            return
        with self._project.session(self._session).cached() as ledger:
            state = len(ledger.results), len(ledger.retracted), bool(ledger.current().backlog_tokens)
        if has_prompt or state != self._handed_off_at:
            handoffs.record(self._project, self._session)
            self._handed_off_at = state

    def _take_up(self, settings: SessionSettings) -> None:
        """Have earlier sessions observed to their ends, and then offer them to the dreamer."""
        if self._taking_up is None:
            self._taking_up = []
            for name in self.left_unobserved if settings.models("observer") else ():
                with suppress(UnreadableEvent, Deleted):
                    self._project.session(name).request_observation()
                    self._taking_up.append(name)
        for name in list(self._taking_up):
            with self._project.session(name).read() as ledger:
                if any(job.awaited and job.role == "observer" for job in session_due(ledger, clock.now())):
                    continue
            self._taking_up.remove(name)
            handoffs.record(self._project, name, given_up=True)
            if self._dreams_unasked(settings):
                self._ask(settings, [name], False)

    def _dreams_unasked(self, settings: SessionSettings) -> bool:
        with self._project.read() as ledger:
            return ledger.automatic and not self.is_subagent and not dreams.why_not(settings)

    def _ask(self, settings: SessionSettings, sessions: list[str], retry: bool) -> int:
        with self._project.read() as ledger:
            position = ledger.position
        self.asked_at = position if self.asked_at is None else self.asked_at
        self._project.request_dream(settings, sessions, retry)
        return position

    def _captures(self, settings: SessionSettings) -> bool:
        return settings.project_memory and settings.project_capture and not self.is_subagent
