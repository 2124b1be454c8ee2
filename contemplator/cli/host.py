"""The command that a host runs."""

from typing import TYPE_CHECKING

from contemplator.cli.terminal import Commands

if TYPE_CHECKING:
    from contemplator_events.redis.log import Log


def bridge() -> None:
    """Serve a host, such as the Pi extension, with JSON-RPC on stdin and stdout."""
    from contemplator.hosts.bridge.server import serve

    serve(_explain)


def _explain(log: "Log", session_id: str, some_id: str) -> str:
    from contemplator.replay import source, why

    return why.as_text(why.explain(source.from_log(log, session_id), some_id))


COMMANDS: Commands = [bridge]
