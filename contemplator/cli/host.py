"""The command that a host runs."""

from contemplator.cli.terminal import Commands


def bridge() -> None:
    """Serve a host, such as the Pi extension, with JSON-RPC on stdin and stdout."""
    from contemplator.hosts.bridge.server import serve

    serve()


COMMANDS: Commands = [bridge]
