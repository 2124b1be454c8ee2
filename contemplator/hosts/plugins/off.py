"""The off switch for hosts whose transcripts we cannot mark.

A transcript holds all that was said, so a session in which anything was said while off stays off for good.
"""

import os

from pydantic import ValidationError

from contemplator.core.settings import Settings
from contemplator.engine import switch
from contemplator.workspace.repository import locate
from contemplator_events.errors import BadInput

FOR_SESSION = "for this session"


class Off(BadInput):
    """A request was refused, since contemplator is off."""


def why_off(settings: Settings, folder: str, saved: bool, *sessions: str) -> str:
    """The end of "It is off ...", or nothing. `sessions` are a session and the one that it was forked from."""
    return switch.why_off(settings, folder, saved) or (FOR_SESSION if switch.found_mark(*sessions) else "")


def keep_off(session: str) -> None:
    try:
        switch.mark(session).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        switch.mark(session).touch()
    except OSError as error:
        raise BadInput(f"cannot write {switch.mark(session)}: {error.strerror}") from None


def turn(off: bool, scope: str, session: str, folder: str) -> str:
    """Returns what to tell the user."""
    if scope in ("project", "everywhere"):
        _store(off, scope, folder)
    elif scope not in ("", "session"):
        raise BadInput(f"there is no scope {scope[:60]!r}: choose from session, project, everywhere")
    elif off:
        keep_off(session)
    else:
        return "A session that was turned off stays off. A new one is on, unless a wider switch is off."
    where = scope if scope == "everywhere" else f"for this {scope or 'session'}"
    if off:
        return f"contemplator is off {where}, and stores nothing from here on."
    return f"The switch is on {where}. A session in which anything was said while it was off stays off."


def _store(off: bool, scope: str, folder: str) -> None:
    file, repository = switch.switches_file(), locate(folder)
    try:
        switches = switch.Switches.model_validate_json(file.read_bytes() if file.exists() else "{}")
        if scope == "everywhere":
            switches.everywhere = off
        else:
            others = [other for other in switches.projects if locate(other).id != repository.id]
            switches.projects = [*others, str(repository.root)] if off else others
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = file.with_suffix(f".{os.getpid()}")
        draft.write_text(switches.model_dump_json(indent=2) + "\n", encoding="utf-8")
        draft.replace(file)
    except (OSError, ValidationError) as error:
        raise BadInput(f"cannot change {file}: {error}") from None
