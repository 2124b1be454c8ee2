"""Claude Code's transcripts as a `Format`."""

import os
from pathlib import Path

from contemplator import clock
from contemplator.core.intake.entries import check_id
from contemplator.core.text.clean import clean
from contemplator.formats import rows
from contemplator.formats.claude_code.converter import Converter
from contemplator.formats.rows import Row, mapping, string
from contemplator.formats.transcript import Transcript, Warn
from contemplator_events.errors import BadInput
from contemplator_events.types.conversation import SessionOpened

HOST = "claude-code"
DETECTED_LINES = 200  # old files start with the titles of other sessions


class ClaudeCodeFormat:
    host = "Claude Code"

    def folder(self) -> Path:
        return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser() / "projects"

    def files(self) -> list[Path]:
        return [path for path in self.folder().glob("**/*.jsonl") if path.is_file()]

    def detect(self, path: Path) -> bool:
        return any("sessionId" in row and "type" in row for row in rows.first(path, DETECTED_LINES))

    def read(self, path: Path, warn: Warn) -> Transcript:
        tree = [row for row in rows.read(path, warn) if string(row.get("uuid"))]
        if not tree:
            raise BadInput(f"{path} is a Claude Code file with no conversation in it")
        delegated = all(row.get("isSidechain") is True for row in tree)
        # A fork's copied rows may still bear the id of the session that they came from.
        named = next(filter(None, (string(row.get("sessionId")) for row in reversed(tree))), path.stem)
        session_id = subagent_id(named, string(tree[0].get("agentId")) or path.stem) if delegated else named
        check_id("a session", session_id)
        opened = SessionOpened(
            at=clock.now(),
            cwd=next(filter(None, (rows.folder(row.get("cwd")) for row in tree)), ""),
            parent="" if delegated else clean(_parent(tree, named)),
            file=clean(str(path.absolute())),
            host=HOST,
            private=delegated,
        )
        converter = Converter(delegated)
        items = [*converter.convert(tree), *converter.flush()]
        delegators = (named,) if delegated else ()
        return Transcript(session_id, opened, items, converter.leaf, tuple(converter.compactions), delegators)


def subagent_id(session_id: str, agent_id: str) -> str:
    return f"agent-{agent_id}-{session_id[:8]}"


def _parent(tree: list[Row], session_id: str) -> str:
    for row in reversed(tree):
        names = (
            mapping(row.get("forkedFrom")).get("sessionId"),
            row.get("requestSessionId"),
            row.get("sessionId"),
        )
        if others := [name for name in map(string, names) if name not in ("", session_id)]:
            return others[0]
    return ""
