"""What contemplator has put on this machine, and its removal."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_config_path

from contemplator import config
from contemplator.core.settings import Settings
from contemplator.engine.spending import FIRST_USE_MARK
from contemplator.engine.switch import switches_file
from contemplator.runtime import embedded
from contemplator.runtime.home import Home
from contemplator.storage import embeddings
from contemplator.storage.projection import folder as projections

_OF_THE_RUNTIME = ("redis", "run", "logs", "archive")
_OF_ANY_CLIENT = (
    projections.FOLDER,
    f"{embeddings.CACHE}*",
    f"checkouts/{'[0-9a-f]' * 16}.json",
    "person",
    FIRST_USE_MARK,
)


@dataclass(frozen=True)
class Part:
    path: Path
    what: str


def parts(settings: Settings, keep_data: bool) -> list[Part]:
    """A folder or a file that the user chose may hold more than ours, so it is never taken whole."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "contemplator"
    link = Path.home() / ".local/bin/contemplator"
    found = [Part(cache, "the Python environments that were built for Pi")]
    if link.is_symlink() and link.readlink().is_relative_to(cache):
        found.append(Part(link, "the link to the command"))
    if not keep_data:
        if settings.home == Settings.model_validate({}).home:
            found.append(Part(settings.home, "all stored sessions and memory"))
        else:
            names = _OF_ANY_CLIENT + (_OF_THE_RUNTIME if (settings.home / "run/salt").exists() else ())
            ours = (path for name in names for path in sorted(settings.home.glob(name)))
            found += (Part(path, "stored data") for path in ours)
        if config.config_file() == user_config_path("contemplator") / "config.toml":
            found.append(Part(config.config_file(), "your settings"))
            found.append(Part(switches_file(), "where you turned it off"))
        found.append(Part(config.pi_agent_folder() / "contemplator-waiting", "notes that wait to be stored"))
    return [part for part in found if os.path.lexists(part.path)]


def left_behind(settings: Settings) -> list[str]:
    """What is not ours to remove."""
    left = [
        "the package itself: use `pi remove`, or the tool that installed it",
        "Pi's session files, and `.pi/memory/` in your projects",
    ]
    if settings.redis_url:
        left.append("the data in your own Redis: `contemplator delete --all` removes it")
    if settings.archive_dir:
        left.append(f"the archive in {settings.archive_dir}")
    return left


def remove(settings: Settings, doomed: list[Part]) -> list[str]:
    """Stop the embedded runtime, and remove the parts. Returns what could not be removed."""
    embedded.stop(Home(settings.home))
    failures = []
    for path in (part.path for part in doomed):
        try:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
        except OSError as error:
            failures.append(f"cannot remove {error.filename}: {error.strerror}")
    return failures
