"""`python -m contemplator.cli.plugin PART`, which the plugins for Claude Code and Codex run. It is not for people."""

import sys

from contemplator.cli import host
from contemplator_events.errors import Error


def serve(part: str) -> None:
    """Each part imports only what it needs, since a host is waiting."""
    if part == "claude-code":
        from contemplator.hosts.plugins import claude_code

        claude_code.serve(host.explain)
    elif part == "claude-code-notes":
        from contemplator.hosts.plugins import without_mods

        without_mods.answer_hook()
    elif part == "claude-code-tools":
        host.mcp()
    elif part == "codex":
        from contemplator.hosts.plugins import codex

        codex.serve()
    else:
        sys.exit(f"the plugin asks for {part!r}, which this release lacks: upgrade contemplator")


if __name__ == "__main__":
    try:
        serve(sys.argv[1])
    except Error as error:
        sys.exit(f"contemplator: {error}")
