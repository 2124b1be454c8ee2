"""What Claude Code gets at a session's start where mods do not run: the project's notes, and a notice."""

import json
import sys
from contextlib import closing

from contemplator import clock, config
from contemplator.engine import prompts, switch
from contemplator.engine.connection import Connection
from contemplator.engine.live import LiveSession
from contemplator.formats import rows
from contemplator_events.types.conversation import SessionOpened

NOTICE = (
    "contemplator: mods do not run in this Claude Code, so it has only the project's notes and the tools. "
    "This session is not stored, and gets no compaction from memory, no probes and no guards."
)


def answer_hook() -> None:
    """Reads a SessionStart hook's input, and prints its output."""
    event, warnings = rows.parse(sys.stdin.read()) or {}, [NOTICE]
    settings, folder = config.load(warnings.append), rows.folder(event.get("cwd")) or "."
    if switch.why_off(settings, folder):
        return
    with closing(Connection(settings, warnings.append)) as connection:
        session_id, opened = rows.string(event.get("session_id")), SessionOpened(at=clock.now())
        live = LiveSession(connection, session_id, opened, cwd=folder, trusted=True, subagent=False)
        notes = ""
        if prompts.recalls_project(live):
            live.project.sync_files()
            notes = prompts.system_section(live)
    context = {"hookEventName": "SessionStart", "additionalContext": notes}
    print(json.dumps({"systemMessage": "\n".join(warnings), "hookSpecificOutput": context}))
