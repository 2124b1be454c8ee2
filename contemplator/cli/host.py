"""The commands that a host runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from contemplator.cli.terminal import Commands

if TYPE_CHECKING:
    from contemplator_events.redis.log import Log


def bridge() -> None:
    """Serve a host, such as the Pi extension, with JSON-RPC on stdin and stdout."""
    from contemplator.hosts.bridge.server import serve

    serve(explain)


def mcp(
    project: Annotated[
        Path, typer.Option(exists=True, file_okay=False, help="A folder of the project.")
    ] = Path(),
) -> None:
    """Serve the memory's tools to an MCP client, on stdin and stdout."""
    from contemplator.hosts.mcp.server import serve

    serve(str(project.absolute()))


def explain(log: "Log", session_id: str, some_id: str) -> str:
    from contemplator.replay import source, why

    return why.as_text(why.explain(source.from_log(log, session_id), some_id))


COMMANDS: Commands = [bridge, mcp]
