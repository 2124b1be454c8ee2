"""Whether contemplator is off. A host asks before it connects, since connecting starts Redis."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from contemplator import config
from contemplator.core.settings import Settings
from contemplator.workspace.repository import locate
from contemplator_events.ids import fingerprint


class Switches(BaseModel):
    """The file `off.json`, beside the config file. `projects` has a folder of each project that is off."""

    everywhere: bool = False
    projects: list[str] = []


def switches_file() -> Path:
    return config.config_file().with_name("off.json")


def mark(session: str) -> Path:
    """The empty file that keeps a session off for good, where its host's transcript cannot be marked."""
    return switches_file().with_name("off-sessions") / fingerprint(ascii(session), length=24)


def found_mark(*sessions: str) -> Path | None:
    return next((file for file in map(mark, filter(None, sessions)) if file.exists()), None)


def why_off(settings: Settings, folder: str, saved: bool = True) -> str:
    """The end of "It is off ...", or nothing if it is on. `saved` says whether the host keeps the session."""
    if not settings.enabled:
        return "by the setting enabled"
    if not saved and not settings.store_unsaved_sessions:
        return "by the setting store_unsaved_sessions"
    try:
        switches = Switches.model_validate_json(switches_file().read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except (OSError, ValidationError):
        return f"since {switches_file()} cannot be read"  # it may well have said "off"
    if switches.everywhere:
        return "everywhere"
    return "for this project" if locate(folder).id in {locate(off).id for off in switches.projects} else ""


def for_session(settings: Settings, saved: bool) -> Settings:
    """A session that the host does not save gives nothing to its project, unless a setting says so."""
    if saved or settings.capture_unsaved_sessions:
        return settings
    return settings.model_copy(update={"project_capture": False})
