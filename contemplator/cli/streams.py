"""The commands that move, archive, erase and delete whole streams."""

import os
import sys
from getpass import getpass
from pathlib import Path
from typing import Annotated

import typer

from contemplator.cli.terminal import (
    AsJson,
    Commands,
    SessionName,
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
from contemplator_events.ids import random_id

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
        # A failure must not leave half an export, nor destroy an earlier one. A device is written directly.
        target = output.resolve() if output.is_file() or not output.exists() else None
        draft = target.with_name(f".{target.name}.{random_id()}") if target else output
        try:
            with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.writelines(lines)
            if target:
                draft.replace(target)
        except OSError as error:
            if not error.strerror:
                raise
            raise BadInput(f"cannot write {output}: {error.strerror}") from None
        finally:
            if target and draft.exists():
                draft.unlink()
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
                found = list(exports.parse(map(str.encode, jsonl.lines(file, source)), source))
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
        text = sys.stdin.buffer.read().decode(errors="surrogateescape")
    with connect() as connection:
        report = redaction.redact(connection.backend, text or "", dry_run=dry_run)
    verb = "Would erase" if dry_run else "Erased"
    lines = [f"{verb} it from {plural(count, 'event')} of {name}." for name, count in report.streams.items()]
    lines = lines or ["No stream holds that text."]
    lines += [f"Cleared {path}." for path in report.files]
    lines += [] if dry_run else ["It will be kept out from now on."]
    lines += [f"Pi's own file still holds it: {path}" for path in report.pi_files]
    _conclude(report if as_json else "\n".join(lines), report.remaining)


def delete(
    session: SessionName,
    keep_forks: Annotated[bool, typer.Option("--keep-forks", help="Leave what its forks copied.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete a session for good, with what its forks and projects took from it."""
    from contemplator.operations import deletion

    with connect() as connection:
        log = connection.log
        name = session if log.is_deleted(f"session:{session}") else find(connection, session).id
        if not yes:
            if not sys.stdin.isatty():
                raise BadInput(f"deleting session {name} cannot be undone: add --yes to go ahead")
            forks = "" if keep_forks else shorten(", ".join(deletion.forks(log, name)), 400)
            also = f", and erase what its forks copied ({forks})" if forks else ""
            typer.confirm(f"Delete session {name} for good{also}?", abort=True, err=True)
        report = deletion.delete(connection.backend, name, keep_forks=keep_forks)
    lines = [f"Deleted session {name}.", *(f"Erased its part of the fork {fork}." for fork in report.forks)]
    lines += [f"Pi's own file still holds it: {path}" for path in report.pi_files]
    _conclude(report if as_json else "\n".join(lines), report.remaining)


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
