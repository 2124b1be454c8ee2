"""When a live session makes its project dream: every few prompts, when idle, on a timer, and at quit."""

from contemplator import clock
from contemplator.core.project.ledger import ProjectLedger, due
from contemplator.core.settings import SessionSettings
from contemplator.core.text.times import HOUR_MS
from contemplator.engine import dreams
from contemplator.engine.project import ProjectStream
from contemplator_events.types.project import SessionOffered


class DreamTriggers:
    """Counts a live session's prompts and idle time, and asks its project for a dream when one is due."""

    def __init__(self, project: ProjectStream, session: str, subagent: bool) -> None:
        self.asked_at: int | None = None
        """The project's log position when this session first asked for a dream."""
        self.awaited_since: int | None = None
        """Likewise for a dream that the user is waiting to hear of."""
        self._project, self._session, self._subagent = project, session, subagent
        self._joined = False
        self._prompts = 0
        self._last_entry_at = 0  # 0 while there is nothing new since the last request
        self._last_request_at = 0

    def heard(self, settings: SessionSettings, prompts: int, answered: bool) -> None:
        """New entries have been published."""
        if not self._captures(settings):
            return
        if not self._joined:
            # At once, so that the next session finds this one even if it ends abruptly.
            with self._project.read():
                self._project.append(SessionOffered(session=self._session, at=clock.now()))
            self._joined = True
        self._prompts, self._last_entry_at = self._prompts + prompts, clock.now()
        if self._prompts >= settings.dream_every_turns and answered:
            self.request(settings)

    def is_idle(self, settings: SessionSettings) -> bool:
        return (
            bool(self._last_entry_at)
            and clock.now() - self._last_entry_at >= settings.dream_idle_seconds * 1000
        )

    def on_the_timer(self, settings: SessionSettings) -> None:
        with self._project.cached() as ledger:
            waiting = bool(ledger.pending) or bool(self._last_entry_at)
            since = max(ledger.quiet_since, self._last_request_at)
        if waiting and clock.now() - since >= settings.dream_interval_hours * HOUR_MS:
            self.request(settings)

    def at_the_end(self, settings: SessionSettings) -> bool:
        return self._joined and self.request(settings)

    def by_hand(self, settings: SessionSettings) -> str:
        if self._subagent:
            return "The dream was skipped: a subagent's session never dreams."
        if skipped := dreams.why_not(settings):
            return skipped
        self.awaited_since = self._ask(
            settings, dreams.sessions_to_offer(self._project.backend, self._project.projector), True
        )
        return "Dreaming in the background."

    def request(self, settings: SessionSettings) -> bool:
        self._prompts, self._last_entry_at, self._last_request_at = 0, 0, clock.now()
        with self._project.read() as ledger:
            if self._subagent or dreams.why_not(settings) or not ledger.automatic:
                return False
        left_over = [session for session, words in self._project.undistilled(self._session) if words]
        self._ask(settings, [*reversed(left_over), *([self._session] if self._joined else [])], False)
        return True

    def report(self, ledger: ProjectLedger) -> str:
        """What came of the dream that the user asked for, once, when it has ended."""
        if self.awaited_since is None or any(job.awaited for job in due(ledger, clock.now())):
            return ""
        since, self.awaited_since = self.awaited_since, None
        return dreams.report(ledger, since)

    def _ask(self, settings: SessionSettings, sessions: list[str], retry: bool) -> int:
        with self._project.read() as ledger:
            position = ledger.position
        self.asked_at = position if self.asked_at is None else self.asked_at
        self._project.request_dream(settings, sessions, retry)
        return position

    def _captures(self, settings: SessionSettings) -> bool:
        return settings.project_memory and settings.project_capture and not self._subagent
