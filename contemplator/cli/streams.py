"""The commands that move, archive, erase and delete whole streams."""

import json
import sys
from getpass import getpass
from pathlib import Path
from typing import Annotated

import typer

from contemplator.cli.terminal import (
    AsJson,
    Commands,
    connect,
    find,
    inform,
    say,
    say_json,
    warn,
)
from contemplator.core.text.lines import plural, shorten
from contemplator.engine.connection import Connection
from contemplator_events import exports, jsonl
from contemplator_events.errors import BadInput, NotFound
from contemplator_events.files import replacing

StreamNames = Annotated[
    list[str] | None,
    typer.Argument(metavar="[SESSION]...", help="Sessions, or `project:ID`.", show_default=False),
]


def named(connection: Connection, names: list[str]) -> list[str]:
    """The streams of these sessions. A stream's full name stands for itself."""
    known = connection.log.names()
    return list(
        dict.fromkeys(name if name in known else f"session:{find(connection, name).id}" for name in names)
    )


def export(
    sessions: StreamNames = None,
    everything: Annotated[bool, typer.Option("--all", help="Every session and project.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Instead of stdout.")
    ] = None,
) -> None:
    """Write whole streams as JSON Lines, for `import` or `replay`."""
    from contemplator.operations import transfer

    if bool(sessions) == everything:
        raise BadInput("name the sessions to export, or else give --all")
    with connect() as connection:
        log = connection.log
        if not (streams := named(connection, sessions) if sessions else log.names()):
            raise NotFound("there is nothing to export yet")
        lines = transfer.export(log, streams)
        if not output:
            sys.stdout.buffer.writelines(lines)
            return
        is_device = output.exists() and not output.is_file()
        try:
            with output.open("wb") if is_device else replacing(output.resolve(), 0o600) as file:
                file.writelines(lines)
        except OSError as error:
            if not error.strerror:
                raise
            raise BadInput(f"cannot write {output}: {error.strerror}") from None
    inform(f"Exported {plural(len(streams), 'stream')} to {output}.")


def import_(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Exports, or - for stdin.")],
    as_json: AsJson = False,
) -> None:
    """Store exported streams: all of them or none, and never over another."""
    from contemplator.operations import transfer

    streams: list[exports.Exported] = []
    for name in files:
        try:
            with sys.stdin.buffer if name == "-" else open(name, "rb") as file:
                source = "stdin" if name == "-" else name
                found = list(exports.parse(map(str.encode, jsonl.lines(file, source, warn)), source))
        except OSError as error:
            raise BadInput(f"cannot read {name}: {error.strerror}") from None
        if not found:
            raise BadInput(f"{'stdin' if name == '-' else name} is empty")
        streams += found
    with connect() as connection:
        outcomes = transfer.store(connection.log, streams)
    if as_json:
        return say_json(outcomes)
    for done in outcomes:
        what = f"imported {plural(done.events, 'event')}" if done.new else "already here"
        say(f"{done.stream}: {what}{', less a redacted text' if done.redacted else ''}")
    return None


def archive(
    sessions: StreamNames = None,
    idle_days: Annotated[
        float | None, typer.Option(min=0, max=36_500, metavar="N", help="Instead of archive_after_days.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Move these streams, or all idle ones, from Redis to disk now. They come back when they are used."""
    from contemplator.operations import archiving

    with connect(archive_after_days=idle_days) as connection:
        log, settings = connection.log, connection.settings
        if settings.redis_url and not settings.archive_dir:
            raise BadInput("set CONTEMPLATOR_ARCHIVE_DIR to a folder that every worker of this Redis sees")
        if sessions:
            moved = [stream for stream in named(connection, sessions) if archiving.archive(log, stream)]
        elif settings.archive_after_days or idle_days is not None:
            moved = archiving.archive_idle(log, settings.archive_after_days)
        else:
            raise BadInput("archive_after_days is 0, which means never: name sessions, or give --idle-days")
    if as_json:
        return say_json({"folder": str(log.archive.folder), "streams": moved})
    return say(f"Archived {plural(len(moved), 'stream')} in {log.archive.folder}.")


def redact(
    text: Annotated[
        str | None,
        typer.Argument(help="Leave it out, to keep it from your shell's history.", show_default=False),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say where it is.")] = False,
    as_json: AsJson = False,
) -> None:
    """Erase a text from every session and project, for good. It is read from stdin or a hidden prompt."""
    from contemplator.operations import redaction

    if text not in (None, "-"):
        warn("the text may now be in your shell's history: next time give it on stdin")
    elif sys.stdin.isatty():
        text = getpass("Text to erase (hidden, one line): ")
    else:
        text = _text_from_stdin()
    with connect() as connection:
        report = redaction.redact(connection.backend, text or "", dry_run=dry_run)
    verb = "Would erase" if dry_run else "Erased"
    lines = [f"{verb} it from {plural(count, 'event')} of {name}." for name, count in report.streams.items()]
    lines = lines or ["No stream holds that text."]
    lines += [f"Cleared {path}." for path in report.files]
    lines += [] if dry_run else ["It will be kept out from now on."]
    lines += [f"The host's own file still holds it: {path}" for path in report.pi_files]
    _conclude(report if as_json else "\n".join(lines), report.remaining)


def _text_from_stdin() -> str:
    from contemplator.operations.variants import MAX_CHARACTERS

    max_bytes = 4 * MAX_CHARACTERS
    if len(data := sys.stdin.buffer.read(max_bytes + 1)) > max_bytes:
        raise BadInput(f"the text to redact is longer than the limit of {MAX_CHARACTERS:,} characters")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise BadInput("the text to redact is not Unicode: save it as UTF-8") from None


def delete(
    session: Annotated[
        str | None,
        typer.Argument(
            metavar="SESSION",
            help="An id, a unique prefix, or `last`. With --project: a folder, or `project:ID`.",
            show_default=False,
        ),
    ] = None,
    keep_forks: Annotated[bool, typer.Option("--keep-forks", help="Leave what its forks copied.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: AsJson = False,
    project: Annotated[
        bool, typer.Option("--project", help="A project and its sessions: by default this folder's.")
    ] = False,
    everything: Annotated[bool, typer.Option("--all", help="Every session and project.")] = False,
) -> None:
    """Delete a session for good, with what its forks and projects took from it; or a project; or everything."""
    if everything == (project or session is not None):
        raise typer.BadParameter("name a SESSION, or else give --project or --all")
    with connect() as connection:
        if session is not None and not project:
            _delete_session(connection, session, keep_forks, yes, as_json)
        else:
            _delete_projects(connection, None if everything else session or ".", keep_forks, yes, as_json)


def _delete_session(connection: Connection, session: str, keep_forks: bool, yes: bool, as_json: bool) -> None:
    from contemplator.operations import deletion

    log = connection.log
    name = session if log.is_deleted(f"session:{session}") else find(connection, session).id
    if not yes:
        forks = "" if keep_forks else shorten(", ".join(deletion.forks(log, name)), 400)
        _confirm(f"session {name}", f", and erase what its forks copied ({forks})" if forks else "")
    report = deletion.delete(connection.backend, name, keep_forks=keep_forks)
    lines = [f"Deleted session {name}.", *_traces(report.forks, report.pi_files)]
    _conclude(report if as_json else "\n".join(lines), report.remaining)


def _delete_projects(
    connection: Connection, place: str | None, keep_forks: bool, yes: bool, as_json: bool
) -> None:
    """`place` is a folder or a project's stream. None means all."""
    from contemplator.operations import deletion

    log, roots = connection.log, []
    projects, sessions = list(log.streams("project")), connection.session_ids()
    if place is not None:
        if place.startswith("project:"):
            project_id = place.removeprefix("project:")
        else:
            if not Path(place).is_dir():
                raise NotFound(f"there is no folder {place!r}: if it is gone, name it as `project:ID`")
            found = connection.project_at(place)
            project_id, roots = found.id, [found.root]
        projects = [name for name in projects if name == project_id]
        sessions = deletion.sessions_of(connection.backend, project_id) if project_id else []
        if not projects and not sessions:
            raise NotFound(f"nothing is stored for {roots[0] if roots else place}")
    what = f"{plural(len(sessions), 'session')} and the memory of {plural(len(projects), 'project')}"
    if not yes:
        _confirm(f"{what} ({roots[0] if roots else place or 'all that is stored'})")
    report = deletion.clear(connection.backend, projects, sessions, roots=roots, keep_forks=keep_forks)
    lines = [f"Deleted {what}.", *_traces(report.forks, report.pi_files)]
    lines += [f"Remove {folder} too, or its notes are read in again." for folder in report.topic_folders]
    _conclude(report if as_json else "\n".join(lines), report.remaining)


def _confirm(what: str, also: str = "") -> None:
    if not sys.stdin.isatty():
        raise BadInput(f"deleting {what} cannot be undone: add --yes to go ahead")
    typer.confirm(f"Delete {what} for good{also}?", abort=True, err=True)


def _traces(forks: list[str], pi_files: list[str]) -> list[str]:
    erased = [f"Erased its part of the fork {fork}." for fork in forks]
    return erased + [f"The host's own file still holds it: {path}" for path in pi_files]


def readmit(session: Annotated[str, typer.Argument(metavar="ID", help="The whole id.")]) -> None:
    """Let a deleted session be ingested, imported or synced again."""
    with connect() as connection:
        if not connection.log.is_deleted(f"session:{session}"):
            raise NotFound(f"no session {session!r} was deleted")
        connection.log.readmit(f"session:{session}")
    inform(f"Session {session} may be taken in again.")


def _conclude(result: object, remaining: list[str]) -> None:
    say(result) if isinstance(result, str) else say_json(result)
    for text in remaining:
        inform(f"error: {text}")
    raise typer.Exit(bool(remaining))


import_.__name__ = "import"

COMMANDS: Commands = [export, import_, archive, redact, delete, readmit]
