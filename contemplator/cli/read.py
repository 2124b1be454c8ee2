"""The commands that only read."""

import sys
from dataclasses import asdict
from typing import Annotated, Any

import typer

from contemplator.cli.terminal import (
    AsJson,
    Commands,
    SessionName,
    connect,
    find,
    inform,
    opened,
    say,
    say_json,
)
from contemplator.core.render.recall import Passage
from contemplator.core.reports import status as status_report
from contemplator.core.reports import views
from contemplator.core.search import hits as lookups
from contemplator.core.text.lines import one_line, shorten
from contemplator.core.text.times import stamp, to_datetime, to_milliseconds
from contemplator.engine import searching
from contemplator_events import codec
from contemplator_events.errors import ArchiveMissing, UnreadableEvent
from contemplator_events.redis.log import Log
from contemplator_events.types.conversation import EntryRecorded, SessionOpened

EXCERPT_CHARACTERS = 300


def sessions(
    project: Annotated[
        str | None, typer.Option(metavar="FOLDER|ID", help="Only this project's, as in `--project .`.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the sessions, the most recently written first."""
    with connect() as connection:
        log = connection.log
        written = log.streams("session")
        names = connection.find_project(project).session_ids() if project else list(written)
        rows = [_overview(log, name, written[name]) for name in names if name in written]
    if as_json:
        return say_json(rows)
    for row in rows:
        when = stamp(to_milliseconds(row["written"]))
        say(
            f"{row['id']}  {when}  {row['events']:>7,} events  {one_line(row['cwd'])}  {row['title']}".rstrip()
        )
    if not rows and project:
        inform("That project has no sessions.")
    elif not rows:
        inform("There are no sessions yet. Start with `contemplator ingest`.")
    return None


def status(session: SessionName, as_json: AsJson = False) -> None:
    """Show the pools, the backlog, each role's spend and its last error."""
    with opened(session) as found:
        state = found.status()
    if as_json:
        say_json(state)
    else:
        say(status_report.as_text(state))


def view(
    session: SessionName,
    form: Annotated[str | None, typer.Argument(metavar="[FORM]", help=", ".join(views.FORMS))] = None,
    leaf: Annotated[
        str | None, typer.Option(metavar="ENTRY", help="Show the memory at another entry.")
    ] = None,
    abandoned: Annotated[
        str | None, typer.Option(metavar="ENTRY", help="Show a branch that was left.")
    ] = None,
    cap: Annotated[int | None, typer.Option(metavar="TOKENS", help="Use another size limit.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print the active memory, as the agent gets it at compaction, or another FORM of view."""
    with opened(session) as found:
        if form:
            with found.read() as ledger:
                data, text = views.view(ledger, form)
            return say_json(data) if as_json else say(text)
        text = found.render_abandoned(abandoned, leaf, cap) if abandoned else found.render(leaf, cap)
        return say_json({"id": found.id, "text": text}) if as_json else say(text)


def search(
    session: Annotated[
        str, typer.Argument(metavar="SESSION", help="An id, a unique prefix, `last`, `project` or `all`.")
    ],
    query: Annotated[list[str], typer.Argument(metavar="QUERY")],
    conversation: Annotated[
        bool, typer.Option("--conversation", help="Search the entries themselves.")
    ] = False,
    limit: Annotated[int, typer.Option(metavar="N")] = 8,
    as_json: AsJson = False,
) -> None:
    """Search the memories, consumed ones too, or the conversation.

    `project` searches the sessions of this folder's project, and `all` every session.
    """
    words = " ".join(query)
    with connect() as connection:
        every = connection.session_ids()
        if spans := session in ("project", "all") and session not in every:
            names = every if session == "all" else connection.project_at(".").session_ids()
            found = searching.across(connection, names, words, limit, conversation)
        else:
            one = find(connection, session)
            found = [(one.id, hit) for hit in searching.within(one, words, limit, conversation)]
    if as_json:
        return say_json([asdict(hit) | {"session": name} if spans else hit for name, hit in found])
    for name, hit in found:
        line = lookups.passage_hit(hit, words, EXCERPT_CHARACTERS) if isinstance(hit, Passage) else str(hit)
        say(f"{name} {line}" if spans else line)
    return None if found else inform("Nothing matches.")


def recall(
    session: SessionName, id: Annotated[str, typer.Argument(metavar="ID")], as_json: AsJson = False
) -> None:
    """Print a memory with its links and its exact sources, or an entry."""
    with connect() as connection:
        recalled = connection.recall(find(connection, session), id)
    if as_json:
        say_json(recalled)
    else:
        say(str(recalled))


def events(
    session: SessionName,
    as_json: Annotated[
        bool, typer.Option("--json", help="Changes nothing: the output is always JSON.")
    ] = False,
) -> None:
    """Print the stored events as JSON Lines. Line N is the event at position N."""
    with opened(session) as found:
        position = 0
        while page := found.backend.log.read(found.projector.stream, position).events:
            sys.stdout.buffer.write(b"".join(event + b"\n" for event in page))
            position += len(page)


def _overview(log: Log, session_id: str, written: int) -> dict[str, Any]:
    """A session's row, from its first few events."""
    row = {"id": session_id, "written": to_datetime(written), "events": 0, "cwd": "", "title": ""}
    try:
        page = log.peek(f"session:{session_id}", count=8)
    except ArchiveMissing as missing:
        return row | {"events": missing.length, "title": "(archived, and its file is out of reach)"}
    row["events"] = page.length
    for data in page.events:
        try:
            event = codec.decode(data)
        except UnreadableEvent:
            return row | {"title": "(unreadable: see its status)"}
        if isinstance(event, SessionOpened):
            row["cwd"] = event.cwd
        elif isinstance(event, EntryRecorded) and event.role == "user" and len(str(row["title"])) < 12:
            row["title"] = shorten(event.text, 60)
    return row


COMMANDS: Commands = [sessions, status, view, search, recall, events]
