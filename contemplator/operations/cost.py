"""The bill: what the model calls in the log took, by day, project, role and model."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from contemplator import clock
from contemplator.core.ledger.jobs import Call, Jobs
from contemplator.core.text.lines import one_line, plural
from contemplator.workspace.repository import locate
from contemplator_events import codec
from contemplator_events.errors import ArchiveMissing, UnreadableEvent
from contemplator_events.redis.log import Log
from contemplator_events.types.conversation import SessionOpened

NO_PROJECT = "(none)"
# Only these are decoded, so that a bill does not cost a fold of every conversation.
_NEEDED = (b'"session_opened"', b'"job_started"', b'"call_started"', b'"call_finished"')


@dataclass
class Sum:
    """`input` includes `cached`. The last five fields are parts of the others.

    An `unanswered` call is still running, timed out or lost its worker, and counts with all that was reserved.
    An `unpriced` one took tokens at no known price, and adds no dollars.
    """

    calls: int = 0
    input: int = 0
    cached: int = 0
    output: int = 0
    usd: float = 0.0
    unanswered_calls: int = 0
    unanswered_tokens: int = 0
    unanswered_usd: float = 0.0
    unpriced_calls: int = 0
    unpriced_tokens: int = 0

    def add(self, call: Call) -> None:
        usage = call.usage
        self.calls += 1
        self.input += usage.input
        self.cached += usage.cached
        self.output += usage.output
        self.usd = round(self.usd + usage.usd, 9)
        if not call.finished or (not call.finished.reply and usage == call.started.reserved):
            self.unanswered_calls += 1
            self.unanswered_tokens += usage.tokens
            self.unanswered_usd = round(self.unanswered_usd + usage.usd, 9)
        if usage.tokens and not usage.usd:
            self.unpriced_calls += 1
            self.unpriced_tokens += usage.tokens


@dataclass
class Bill:
    """Days are UTC, and both ends count. `folders` names projects, and `unread` says what could not be counted."""

    since: str | None
    until: str | None
    total: Sum = field(default_factory=Sum)
    days: dict[str, Sum] = field(default_factory=dict)
    projects: dict[str, Sum] = field(default_factory=dict)
    roles: dict[str, Sum] = field(default_factory=dict)
    models: dict[str, Sum] = field(default_factory=dict)
    folders: dict[str, str] = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)


def add_up(log: Log, since: str | None = None, until: str | None = None) -> Bill:
    """Every stream counts, archived or not. A call that an import has copied counts once."""
    bill = Bill(since, until)
    counted: set[str] = set()
    for stream in log.names():
        try:
            opened, work = _read(log, stream)
        except (ArchiveMissing, UnreadableEvent) as error:
            bill.unread.append(str(error))
            continue
        project = _project(stream, opened, bill.folders)
        for run in work.runs.values():
            for call in run.calls:
                day = clock.utc_day(call.started.at)
                if call.started.call in counted or not (since or day) <= day <= (until or day):
                    continue
                counted.add(call.started.call)
                bill.total.add(call)
                bill.days.setdefault(day, Sum()).add(call)
                bill.projects.setdefault(project, Sum()).add(call)
                bill.roles.setdefault(run.started.role, Sum()).add(call)
                bill.models.setdefault(call.started.model, Sum()).add(call)
    bill.days = dict(sorted(bill.days.items()))
    bill.folders = {project: folder for project, folder in bill.folders.items() if project in bill.projects}
    return bill


def as_text(bill: Bill) -> str:
    def dearest_first(sums: dict[str, Sum]) -> list[tuple[str, Sum]]:
        return sorted(sums.items(), key=lambda item: (-item[1].usd, -item[1].input, item[0]))

    sections = {
        "Day (UTC)": list(bill.days.items()),
        "Project": [(bill.folders.get(name, name), spent) for name, spent in dearest_first(bill.projects)],
        "Role": dearest_first(bill.roles),
        "Model": dearest_first(bill.models),
        "": [("Total", bill.total)],
    }
    width = max(len(one_line(name)) for rows in sections.values() for name, _ in [*rows, ("Day (UTC)", None)])

    def line(name: str, *cells: str) -> str:
        return one_line(name).ljust(width) + "".join(cell.rjust(13) for cell in cells)

    lines = []
    for title, rows in sections.items():
        lines += ["", line(title, "calls", "input", "cached", "output", "dollars")]
        for name, spent in rows:
            counts = (f"{count:,}" for count in (spent.calls, spent.input, spent.cached, spent.output))
            lines.append("  ".join([line(name, *counts, f"{spent.usd:,.4f}"), *_labels(spent)]))
    return "\n".join(lines[1:])


def _labels(spent: Sum) -> Iterator[str]:
    if spent.unanswered_calls:
        reserved = f"{spent.unanswered_tokens:,} tokens, ${spent.unanswered_usd:,.4f}"
        yield f"({plural(spent.unanswered_calls, 'call')} unanswered, counted as reserved: {reserved})"
    if spent.unpriced_calls:
        yield f"({plural(spent.unpriced_calls, 'call')} with no known price: {spent.unpriced_tokens:,} tokens)"


def _read(log: Log, stream: str) -> tuple[SessionOpened | None, Jobs]:
    opened, work = None, Jobs()
    for position, data in enumerate(log.whole(stream).events, 1):
        if not any(name in data for name in _NEEDED):
            continue
        try:
            event = codec.decode(data)
            work.apply(event)
        except UnreadableEvent as error:
            raise UnreadableEvent(f"event {position} of {stream} {error}") from None
        except LookupError as error:
            raise UnreadableEvent(f"event {position} of {stream} names the unknown {error}") from None
        if isinstance(event, SessionOpened):
            opened = event
    return opened, work


def _project(stream: str, opened: SessionOpened | None, folders: dict[str, str]) -> str:
    """The id of a stream's project. Its folder goes into `folders`, where a session tells it."""
    kind, _, name = stream.partition(":")
    if kind == "project":
        return name
    if not opened or not opened.cwd:
        return (opened and opened.project) or NO_PROJECT
    repository = locate(opened.cwd)
    project = opened.project or repository.id
    folders[project] = str(repository.root)
    return project
