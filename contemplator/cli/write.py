"""The commands that add to a session."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from contemplator.cli.terminal import (
    AsJson,
    Commands,
    ModelName,
    SessionName,
    connect,
    find,
    inform,
    opened,
    progress,
    say,
    say_json,
    warn,
)
from contemplator.core.due import Job
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.reports import report as reports
from contemplator.core.reports import status, views
from contemplator.core.text.lines import plural
from contemplator.core.text.times import stamp
from contemplator.engine.connection import Connection
from contemplator.engine.ingest import publish, publish_stepwise, read
from contemplator.engine.session import SessionStream
from contemplator.formats import known
from contemplator.formats.transcript import Transcript


def ingest(
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...", show_default=False)] = None,
    model: ModelName = None,
    stepwise: Annotated[
        bool, typer.Option("--stepwise", help="Publish a turn at a time, as in a live run.")
    ] = False,
) -> None:
    """Publish sessions of Pi, Claude Code or Codex (by default your latest), wait, and print the memory."""
    transcripts = [(path, read(path, warn)) for path in files or [known.latest_session_file()]]
    with connect(model=model) as connection:
        for path, transcript in transcripts:
            session = connection.session(transcript.id)
            with progress() as show:
                show(f"publishing {path.name}")
                added = (
                    _publish_stepwise(connection, transcript, show)
                    if stepwise
                    else publish(connection, transcript)
                )
                session.request_observation()
                finish(session, show)
                if stepwise:
                    _print_probes(
                        session, "the last turn", is_over=True
                    )  # of the pass that Pi makes as it quits
            say(session.render())
            inform(f"{path.name}: {plural(added, 'new entry', 'new entries')} in session {session.id}")
            tell_troubles(session)


def forget(session: SessionName, id: Annotated[str, typer.Argument(metavar="ID")]) -> None:
    """Retract a memory. It leaves the active memory and search, and can still be recalled."""
    with connect() as connection:
        found = find(connection, session)
        connection.forget(found, id)
        say(str(connection.recall(found, id).memory))


def reflect(
    session: SessionName,
    focus: Annotated[str, typer.Argument(help="What to keep in most detail.")] = "",
    model: ModelName = None,
) -> None:
    """Run a summarizing pass over all active memories now, and print the memory."""
    with opened(session, model=model) as found:
        found.request_summary(focus)
        with progress() as show:
            finish(found, show)
        say(found.render())
        tell_troubles(found)


def report(session: SessionName, as_json: AsJson = False) -> None:
    """Show on one screen what was asked, done, verified and left open. No model is called."""
    with opened(session) as found, found.read() as ledger:
        data = reports.collect(ledger, ledger.current())
    say_json({"id": found.id, **data}) if as_json else say(reports.as_text(found.id, data))


def _publish_stepwise(connection: Connection, transcript: Transcript, show: Callable[[str], None]) -> int:
    session = connection.session(transcript.id)
    with session.read() as ledger:
        before = len(ledger.nodes)
    for number, _ in enumerate(publish_stepwise(connection, transcript), 1):
        show(f"turn {number}")
        finish(session, show, f"turn {number}: ")
        _print_probes(session, f"turn {number}")
    with session.read() as ledger:
        return len(ledger.nodes) - before


def _print_probes(session: SessionStream, when: str, is_over: bool = False) -> None:
    for probe in session.deliver_probes():
        with session.read() as ledger:
            leaf = ledger.current().path[-1]
        is_late = not probe.at_finish and (leaf.is_answer or is_over)
        where = f"{when} (entry {leaf.id}, {stamp(leaf.entry.at)})"
        late = ", too late: the agent had already ended its reply" if is_late else ""
        say(f"◆ {views.probe_title(probe)} after {where}{late}\n{probe.text}\n\n")


def finish(session: SessionStream, show: Callable[[str], None], prefix: str = "") -> None:
    def tell(ledger: Ledger, jobs: list[Job]) -> None:
        roles = ", ".join(job.role for job in jobs)
        text = f"{prefix}{roles} at work; {ledger.current().backlog_tokens:,} tokens to observe"
        failing = (job.role for job in jobs if ledger.work.health[job.role].attempts)
        show(text + "".join(f"; retrying after: {ledger.work.errors[role].cause}" for role in failing))

    session.wait_until_idle(None, tell)


def tell_troubles(session: SessionStream) -> None:
    state = session.status()
    for trouble in status.troubles(state):
        warn(trouble)
    if pending := state["probes"].get("pending"):
        inform(f"{plural(pending, 'probe')} for the agent: see `contemplator view {session.id} probes`.")
    if state["roles"]["observer"]["state"] == "no model" and state["backlog"]["entries"]:
        inform("No model is set, so this is the digest. For a model's observations, add --model NAME.")


COMMANDS: Commands = [ingest, forget, reflect, report]
