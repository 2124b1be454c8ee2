"""The commands about a session's past. Each takes a session, or a file of its events."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from contemplator import config
from contemplator.cli.terminal import (
    AsJson,
    Commands,
    ModelName,
    inform,
    opened,
    progress,
    say,
    say_json,
    warn,
)
from contemplator.cli.write import finish, tell_troubles
from contemplator.core.text.lines import plural
from contemplator.engine.connection import Connection
from contemplator.engine.session import checked_cap
from contemplator_events.errors import BadInput, NotFound
from contemplator_events.ids import random_id

if TYPE_CHECKING:
    from contemplator.replay.source import Recording

Source = Annotated[
    str, typer.Argument(metavar="SESSION", help="An id, a unique prefix, `last`, or an exported file.")
]
InFile = Annotated[
    str, typer.Option("--session", metavar="ID", help="Which session of a file, if not its first.")
]

_PATH = re.compile(r"^(\.{0,2}|~)/|\.jsonl?$")
_GOES_WITH = {
    "": ("--at", "--leaf", "--cap"),
    "--steps": ("--from", "--at"),
    "--diff": ("--leaf",),
    "--compaction": (),
    "--verify": (),
}


def replay(
    session: Source,
    at: Annotated[
        int | None, typer.Option(metavar="N", help="Stop after N events; -N is N before the end.")
    ] = None,
    leaf: Annotated[str | None, typer.Option(metavar="ENTRY", help="Look from another entry.")] = None,
    cap: Annotated[int | None, typer.Option(metavar="TOKENS", help="Use another size limit.")] = None,
    steps: Annotated[bool, typer.Option("--steps", help="List each event and what it changed.")] = False,
    first: Annotated[int | None, typer.Option("--from", metavar="N", help="The first step to list.")] = None,
    diff: Annotated[
        tuple[int, int] | None, typer.Option(metavar="N M", help="Compare two positions.")
    ] = None,
    compaction: Annotated[
        int | None, typer.Option(metavar="N", help="Print what the agent got at its Nth compaction.")
    ] = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Check that every compaction is reproduced exactly.")
    ] = False,
    in_file: InFile = "",
    as_json: AsJson = False,
) -> None:
    """Rebuild the memory at any position of the log, step through it, compare or verify it."""
    from contemplator.replay import moment

    modes = {"--steps": steps or None, "--diff": diff, "--compaction": compaction, "--verify": verify or None}
    _check_options(modes | {"--at": at, "--leaf": leaf, "--cap": cap, "--from": first})
    with _recording(session, in_file) as recording:
        position = recording.position(at)
    if verify:
        _verify(recording, as_json)
    elif compaction is not None:
        _compaction(recording, compaction, as_json)
    elif diff:
        data = moment.diff(recording, recording.position(diff[0]), recording.position(diff[1]), leaf)
        say_json(data) if as_json else say(moment.diff_text(data))
    elif steps:
        # Five before the end is where the last five events start.
        start = recording.position(first or 0) + ((first or 0) < 0)
        if start > position:
            raise BadInput(f"--from {first} comes after --at {at}")
        rows = moment.step_rows(recording, start, position)
        if as_json:
            say_json(list(rows))
        else:
            for row in rows:
                say(moment.step_text(row))
    else:
        data = moment.moment(recording, position, leaf, checked_cap(cap))
        say_json(data) if as_json else say(data["text"])
        inform(f"{plural(len(recording.events), 'event')} in all; {moment.totals_text(data)}")


def why(
    session: Source,
    id: Annotated[str, typer.Argument(metavar="ID", help="A memory, a range, a probe or an entry.")],
    full: Annotated[
        bool, typer.Option("--full", help="Shorten neither the sources nor the request.")
    ] = False,
    in_file: InFile = "",
    as_json: AsJson = False,
) -> None:
    """Tell a memory's life: its sources, the request that made it, its cost, and what became of it."""
    from contemplator.replay.why import as_text, explain

    with _recording(session, in_file) as recording:
        story = explain(recording, id)
    say_json(story) if as_json else say(as_text(story, full))


def rerun(
    session: Source,
    model: ModelName = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change a setting. Repeatable.")
    ] = None,
    stepwise: Annotated[
        bool, typer.Option("--stepwise", help="Publish a turn at a time, as in a live run.")
    ] = False,
    name: Annotated[str | None, typer.Option(metavar="ID", help="The new session's id.")] = None,
    in_file: InFile = "",
    as_json: AsJson = False,
) -> None:
    """Play a conversation into a new session, with another model or other settings, and compare."""
    from contemplator.replay import compare
    from contemplator.replay.rerun import Rerun, choices

    chosen = choices(model, assignments or [])
    with _recording(session, in_file) as recording:
        plan = Rerun.of(recording, config.load(lambda _: None), chosen)
    with Connection(plan.settings, warn) as connection:
        # An id that started like the original's would make its prefixes ambiguous.
        new = connection.session(name or f"rerun-{random_id()[:8]}")
        with progress() as show:
            for turn in plan.publish(new, stepwise):
                if turn == 1:
                    inform(f"Playing {recording.id} into session {new.id}.")
                if stepwise:
                    finish(new, show, f"turn {turn}: ")
                    new.deliver_probes()
            new.request_observation()
            finish(new, show)
            if stepwise:
                new.deliver_probes()
        with new.read() as ledger:
            data = compare.compare(recording.id, plan.original, new.id, ledger)
        say_json(data) if as_json else say(compare.as_text(data))
        tell_troubles(new)


def inspect(
    session: Source,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Where to write the page.")
    ] = None,
    no_open: Annotated[bool, typer.Option("--no-open", help="Do not open it in a browser.")] = False,
    in_file: InFile = "",
    as_json: AsJson = False,
) -> None:
    """Write the session's history as one self-contained HTML page, and open it."""
    import webbrowser

    from contemplator.replay.page import document

    with _recording(session, in_file) as recording:
        path = (output or Path(document.file_name(recording.id))).absolute()
    if os.path.isfile(session) and os.path.isfile(path) and path.samefile(session):
        raise BadInput(f"the page would overwrite {session}: choose another --output")
    document.write(recording, path)
    say_json({"id": recording.id, "path": str(path)}) if as_json else say(str(path))
    if not no_open and not webbrowser.open(path.as_uri()):
        warn("no browser could be started: open the file yourself")


@contextmanager
def _recording(name: str, in_file: str) -> Iterator["Recording"]:
    """A file is read with no server."""
    from contemplator.replay import source

    if _PATH.search(name) or (name != "last" and os.path.isfile(name)):
        yield source.from_file(Path(name), in_file)
    elif in_file:
        raise BadInput(f"--session chooses among the sessions of a file, and there is no file {name!r}")
    else:
        with opened(name) as found:
            yield source.from_log(found.backend.log, found.id)


def _check_options(options: dict[str, object]) -> None:
    given = [name for name, value in options.items() if value is not None]
    mode = next((name for name in given if name in _GOES_WITH), "")
    for name in given:
        if name != mode and name not in _GOES_WITH[mode]:
            raise BadInput(f"{name} does not go with {mode}" if mode else f"{name} needs --steps")


def _verify(recording: "Recording", as_json: bool) -> None:
    from contemplator.replay.verify import as_text, verify

    checks = verify(recording)
    failed = any(check.failed for check in checks)
    if as_json:
        say_json(
            {"id": recording.id, "events": len(recording.events), "ok": not failed, "compactions": checks}
        )
    else:
        say(as_text(checks, len(recording.events)))
    raise typer.Exit(failed)


def _compaction(recording: "Recording", number: int, as_json: bool) -> None:
    from contemplator.replay.verify import reproduce

    count = 0
    for check, text in reproduce(recording):
        count += 1
        if check.number == number:
            say_json({"id": recording.id, "check": check, "text": text}) if as_json else say(text)
            inform(str(check))
            raise typer.Exit(check.failed)
    raise NotFound(f"there is no compaction {number}: this session has {plural(count, 'compaction')}")


COMMANDS: Commands = [replay, why, rerun, inspect]
