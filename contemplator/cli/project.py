"""The commands about the project of the current folder."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import typer

from contemplator.cli.terminal import (
    AsJson,
    Commands,
    ModelName,
    connect,
    inform,
    progress,
    say,
    say_json,
)
from contemplator.core.project.marks import trigger_of
from contemplator.core.text.lines import plural
from contemplator.core.text.times import stamp
from contemplator.engine import curating, linking
from contemplator.engine.identity import PERSON, SECONDS_FOR_A_NEW_CLONE
from contemplator.workspace.repository import locate
from contemplator_events.errors import BadInput

Id = Annotated[str | None, typer.Option(metavar="ID", show_default=False)]
_TRIGGER = "a part of a command, or regex:PATTERN, path:GLOB or tool:NAME."
Warn = Annotated[
    str | None, typer.Option(metavar="TRIGGER", help=f"Warn of the calls that match: {_TRIGGER}")
]
Block = Annotated[str | None, typer.Option(metavar="TRIGGER", help="Block the calls that match.")]


def remember(
    text: Annotated[list[str], typer.Argument(metavar="TEXT")],
    category: Annotated[
        str | None, typer.Option(help="preference (the default), lesson, decision and so on.")
    ] = None,
    pin: Annotated[bool, typer.Option("--pin", help="Keep the dreamer from ever rewriting it.")] = False,
    warn: Warn = None,
    block: Block = None,
    everywhere: Annotated[bool, typer.Option("--global", help="Keep it for all your projects.")] = False,
) -> None:
    """Store a note for every later session in this project."""
    trigger = trigger_of(warn, block)
    with connect() as connection:
        here = connection.project_at(".")
        note = curating.remember(here, " ".join(text), category, pin, trigger=trigger, everywhere=everywhere)
        say(str(note))


def dream(model: ModelName = None) -> None:
    """Distil this project's sessions into notes, scenes and a doctrine."""
    with connect(model=model) as connection:
        with progress() as show:
            show("dreaming")
            report = connection.project_at(".").dream()
        say(report)


def memory(
    query: Annotated[list[str] | None, typer.Argument(metavar="[QUERY]", show_default=False)] = None,
    limit: Annotated[int, typer.Option(metavar="N", help="How many results of a search.")] = 8,
    recall: Id = None,
    forget: Id = None,
    approve: Id = None,
    reject: Id = None,
    pin: Id = None,
    unpin: Id = None,
    guard: Id = None,
    unguard: Id = None,
    adopt: Id = None,
    warn: Warn = None,
    block: Block = None,
    as_json: AsJson = False,
) -> None:
    """List or search this project's memory; recall, forget, pin, guard or adopt a note; decide on a promotion."""
    trigger = trigger_of(warn, block)
    if bool(guard) != bool(trigger):
        raise BadInput("--guard ID goes with --warn TRIGGER or --block TRIGGER")
    with connect() as connection:
        here = connection.project_at(".")
        actions: list[tuple[str | None, Callable[[str], object]]] = [
            (forget, partial(curating.forget, here)),
            (approve, partial(curating.decide, here, status="applied")),
            (reject, partial(curating.decide, here, status="rejected")),
            (adopt, partial(curating.adopt, here)),
            (pin, partial(curating.pin, here)),
            (unpin, partial(curating.pin, here, pinned=False)),
            (guard, partial(curating.guard, here, trigger=trigger)),
            (unguard, partial(curating.guard, here, trigger=None)),
        ]
        for some_id, action in actions:
            if some_id:
                action(some_id)
        if shown := recall or forget or adopt or pin or unpin or guard or unguard:
            found = here.recall(shown)
            return say_json(found) if as_json else say(str(found if recall else found.memory))
        if not query:
            return say_json(here.notes()) if as_json else say(here.listing())
        notes = here.search(" ".join(query), limit)
        if as_json:
            return say_json(notes)
        return say("\n".join(map(str, notes))) if notes else inform("Nothing matches.")


def project(
    link: Annotated[
        str | None,
        typer.Option(metavar="FOLDER|ID", help="Join that project, with this one's notes and sessions."),
    ] = None,
    separate: Annotated[
        bool, typer.Option("--separate", help="Make this checkout a new, empty project.")
    ] = False,
) -> None:
    """Show which project this folder is, link it to another, or separate it."""
    if link and separate:
        raise BadInput("give --link or --separate, not both")
    with connect() as connection:
        repository = locate(".")
        if link:
            moved = linking.link(connection.project_at("."), connection.find_project(link))
            inform(f"Linked, with {plural(moved, 'note')}.")
        if separate:
            inform(f"Separated. To undo it: contemplator project --link {connection.project_at('.').id}")
            connection.identities.separate(repository)
        here = connection.project_at(".")
        signs = {
            "first commit": repository.first_commit(SECONDS_FOR_A_NEW_CLONE)[:12],
            "remote": repository.remote(),
        }
        known_by = ", ".join(f"{name} {value}" for name, value in signs.items() if value)
        rows = [("Project", here.id), ("Folder", str(here.root)), ("Known by", known_by or "its path")]
        rows.append(("Sessions", str(len(here.session_ids()))))
        for name, at in connection.log.streams("project").items():
            if name != here.id and not name.startswith(PERSON) and connection.identities.follow(name) == name:
                rows.append(("Other project", f"{name}, last written {stamp(at)} UTC"))
        say("\n".join(f"{name:<14}{text}" for name, text in rows))


COMMANDS: Commands = [remember, dream, memory, project]
