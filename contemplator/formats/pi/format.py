"""Pi's session files as a `Format`."""

from contextlib import suppress
from pathlib import Path, PureWindowsPath

from contemplator import clock
from contemplator.config import pi_agent_folder
from contemplator.core.text.clean import clean
from contemplator.formats.pi import reader
from contemplator.formats.pi.converter import Converter
from contemplator.formats.pi.gaps import Gaps
from contemplator.formats.pi.messages import string
from contemplator.formats.transcript import Transcript, Warn
from contemplator_events.errors import BadInput
from contemplator_events.types.conversation import SessionOpened


class PiFormat:
    host = "Pi"

    def folder(self) -> Path:
        return pi_agent_folder() / "sessions"

    def files(self) -> list[Path]:
        return [path for path in self.folder().glob("**/*.jsonl") if path.is_file()]

    def detect(self, path: Path) -> bool:
        return bool(_session_id(path))

    def read(self, path: Path, warn: Warn) -> Transcript:
        file = reader.read(path, warn)
        converter = Converter(file.header, warn)
        items = converter.convert(Gaps().blank(file.entries))
        leaf = converter.outline.nearest.get(file.last or "")
        return Transcript(file.header["id"], opening(file.header, str(path.absolute())), items, leaf)


def opening(header: reader.Raw, file: str) -> SessionOpened:
    """Pi names a fork's parent by its file. Where that is gone, its name still ends in the id."""
    parent_file = string(header.get("parentSession") or header.get("branchedFrom"))
    parent = _session_id(Path(parent_file)) or PureWindowsPath(parent_file).stem.split("_", 1)[-1]
    cwd = clean(string(header.get("cwd"))).replace("\0", "")
    return SessionOpened(at=clock.now(), cwd=cwd, parent=clean(parent), file=clean(file), host="pi")


def _session_id(path: Path) -> str:
    with suppress(BadInput, OSError, ValueError):
        if path.is_file():
            return str(reader.read_header(path)["id"])
    return ""
