"""The commands about the project of the current folder."""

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
from contemplator.engine import dreams

Id = Annotated[str | None, typer.Option(metavar="ID", show_default=False)]


def remember(
    text: Annotated[list[str], typer.Argument(metavar="TEXT")],
    category: Annotated[
        str | None, typer.Option(help="preference (the default), lesson, decision and so on.")
    ] = None,
    pin: Annotated[bool, typer.Option("--pin", help="Keep the dreamer from ever rewriting it.")] = False,
) -> None:
    """Store a note for every later session in this project."""
    with connect() as connection:
        say(str(connection.project_at(".").remember(" ".join(text), category, pinned=pin)))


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
    as_json: AsJson = False,
) -> None:
    """List or search this project's memory; recall or forget a note; approve or reject a promotion."""
    with connect() as connection:
        project = connection.project_at(".")
        if forget:
            project.forget(forget)
        if approve:
            project.decide(approve, "applied")
        if reject:
            project.decide(reject, "rejected")
        if shown := recall or forget:
            found = project.recall(shown)
            return say_json(found) if as_json else say(str(found if recall else found.memory))
        notes = project.search(" ".join(query), limit) if query else project.notes()
        if as_json:
            return say_json(notes)
        if not query:
            with project.read() as ledger:
                say(f"{'Project':<14}{project.root}\n{dreams.overview(ledger)}" + ("\n\n" if notes else ""))
        if notes:
            say("\n".join(map(str, notes)))
        elif query:
            inform("Nothing matches.")
        return None


COMMANDS: Commands = [remember, dream, memory]
