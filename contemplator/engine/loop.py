"""What we do at each step of a Python agent's loop. A failure of ours is a warning, and the loop goes on."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy

from contemplator import clock
from contemplator.core.intake.entries import Item
from contemplator.core.ledger import probes
from contemplator.core.text.clean import clean
from contemplator.engine import compaction, prompts, reminders, switch, tools
from contemplator.engine.connection import Connection
from contemplator.engine.context import Context
from contemplator.engine.lending import LentModel
from contemplator.engine.live import LiveSession, OutOfStep
from contemplator.engine.presence import Presence
from contemplator.formats import chat
from contemplator.formats.rows import Row
from contemplator_events.errors import Error
from contemplator_events.types.conversation import SessionOpened
from contemplator_events.types.opinion import ProbeDelivered
from contemplator_events.types.records import Message, ToolCall

KEEP_TOKENS = 20_000
IDLE_SECONDS = 0.5
PROBE_LEAD = "From the contemplator, a background second opinion (not the user). Weigh it, then carry on:\n"


class Loop:
    """One agent's session. While contemplator is `off`, messages only pass through. One thread uses it at a time."""

    def __init__(
        self, connection: Connection, session_id: str, folder: str, style: chat.Style, model: LentModel | None
    ) -> None:
        self._opened = SessionOpened(at=clock.now(), cwd=clean(folder), host="python")
        self.live = LiveSession(
            connection, session_id, self._opened, cwd=folder, trusted=True, subagent=False
        )
        self.off = switch.why_off(connection.settings, folder)
        self._style = style
        self._context = Context(style)
        self._system: list[Row] = []
        self._section: str | None = None
        self._warnings: list[str] = []
        self._last_problem = ""
        self._presence: Presence | None = None
        self._tools = {connection.settings.tool_name(name): name for name in tools.WITH_REMEMBER}
        with self.live.session.read() as ledger:
            self._context.resume(ledger)
        self._buffered = self._requested = len(self._context.entries)
        self.live.leaf = self._context.leaf
        if not self.off:
            self.live.configure(relay=model is not None)
            self._presence = Presence(
                self.live, model, lambda: bool(self.live.leaf), idle_seconds=IDLE_SECONDS
            )

    def definitions(self) -> list[Row]:
        return [
            self._style.tool(tools.WITH_REMEMBER[name].definition() | {"name": shown})
            for shown, name in self._tools.items()
            if not self.off
        ]

    def append(self, messages: Sequence[Row]) -> None:
        said = [message for message in messages if message.get("role") not in chat.SYSTEM_ROLES]
        self._context.append([part for message in said for part in self._style.parts(message)])
        self._system += [message for message in messages if message.get("role") in chat.SYSTEM_ROLES]
        if not self.off:
            with self._carrying_on():
                self._sync()

    def request(self) -> list[Row]:
        self._context.close_calls()
        reminder = ""
        if not self.off:
            with self._carrying_on():
                self._sync()
                self._compact()
                self._add_probes()
                self._add_project()
                self._sync()
            reminder = self._transient_reminder()
        head = self._user(self._section or "", self._context.memory)
        lines = [line.message for line in self._context.lines]
        return deepcopy(self._style.joined([*self._system, *head, *lines, *self._user(reminder)]))

    def answer(self, call: ToolCall) -> Row | None:
        text, is_error = "", False
        if self.off:
            return None
        if call.name in self._tools:
            try:
                text = tools.answer(self.live, self._tools[call.name], call.arguments, tools.WITH_REMEMBER)
            except Error as error:
                text, is_error = str(error), True
        elif self.live.connection.settings.project_memory:
            with self._carrying_on():
                verdict = prompts.check_call(self.live, call)
                self._warnings += verdict.warn
                if verdict.block:
                    text, is_error = f"Blocked. {' '.join(verdict.block)}", True
        if not text:
            return None
        self._context.answered_by_us.add(call.id)
        return self._style.write(Message(role="tool", text=text, call_id=call.id), is_error)

    def close(self, seconds: float) -> None:
        if presence := self._presence:
            self._presence, self.off = None, "since the conversation is closed"
            with self._carrying_on():
                if self._context.entries:
                    self._sync()
                    self.live.finish(seconds)
            presence.close(2 * IDLE_SECONDS)

    def _user(self, *texts: str) -> list[Row]:
        return [self._style.write(Message(role="user", text=text)) for text in texts if text]

    def _sync(self, *events: Item) -> None:
        entries, leaf = self._context.entries, self._context.leaf
        self.live.buffer([*entries[self._buffered :], *events])
        self._buffered = len(entries)
        try:
            self.live.sync(leaf)
        except OutOfStep:
            self.live.session.publish(entries, leaf=leaf, opened=self.live.session.with_project(self._opened))
            self.live.sync(leaf)

    def _compact(self) -> None:
        outcome = compaction.compact_if_due(self.live, self._context.last_dropped, KEEP_TOKENS)
        if outcome.offer:
            compaction.record(self.live, outcome.offer)
            self._context.compact(outcome.text, outcome.first_kept)
            self._section = None  # the provider's cache is lost anyway

    def _add_probes(self) -> None:
        with self.live.reading(fresh=False) as (ledger, branch, _):
            pending = probes.pending(ledger, branch)
        for probe in pending:
            self._context.tell(PROBE_LEAD + probe.text)
            self._sync(ProbeDelivered(anchor=self._context.leaf, id=probe.id))

    def _add_project(self) -> None:
        """The section is made once between compactions, and notes are added for each new prompt."""
        context, live = self._context, self.live
        asked = [entry.text for entry in context.entries[self._requested :] if entry.role == "user"]
        if (asked or self._section is None) and live.settings().project_memory:
            live.project.sync_files()
        if self._section is None:
            self._section = prompts.system_section(live) if prompts.recalls_project(live) else ""
        if asked and prompts.recalls_project(live):
            context.tell(prompts.relevant_notes(live, "\n".join(asked)))
        if not self._requested and context.entries:
            context.tell(reminders.block(self._reminders("session:start")))
        self._requested = len(context.entries)

    def _transient_reminder(self) -> str:
        results = [entry for entry in self._context.since_the_reply() if entry.role == "tool"]
        texts, self._warnings = [*self._warnings, *self._reminders("turn:start")], []
        if results:
            texts += self._reminders("call:every")
        if results and results[-1].is_error:
            texts += self._reminders("tool:error")
        return reminders.block(texts, self.live.connection.settings.reminder_budget_tokens)

    def _reminders(self, moment: str) -> list[str]:
        settings = self.live.connection.settings
        return [each.content for each in settings.reminders if each.on == moment and settings.project_memory]

    @contextmanager
    def _carrying_on(self) -> Iterator[None]:
        try:
            yield
        except Error as error:
            if str(error) != self._last_problem:
                self.live.connection.warn(f"the agent goes on without its memory for now: {error}")
            self._last_problem = str(error)
        else:
            self._last_problem = ""
