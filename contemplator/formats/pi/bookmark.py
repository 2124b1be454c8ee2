"""How far a Pi file has been read, with all that is needed to go on from there."""

import hashlib
from collections.abc import Container, Iterator
from pathlib import Path
from typing import BinaryIO

from contemplator.formats.pi import messages, reader
from contemplator.formats.pi.converter import Converter
from contemplator.formats.pi.gaps import Gaps
from contemplator.formats.pi.reader import Raw

SEAL_BYTES = 4096


class IrregularFile(Exception):
    """The file is not the one that was read before, or needs mending that only a read of all of it can do."""


class Bookmark:
    """The state of a conversion after the first `offset` bytes of a file. `last` is the last entry before that.

    It holds no text, since the file's is neither cleaned nor redacted. `summaries` has the offset of each
    compaction whose summary was left out.
    """

    def __init__(self, converter: Converter) -> None:
        self.converter = converter
        self.gaps = Gaps()
        self.offset = 0
        self.last: str | None = None
        self.summaries: dict[str, int] = {}
        self.mirrored_results = self.reported_runs = 0
        """How many of the ledger's first results and runs the file is known to hold."""
        self._seal = ""

    def tail(self, path: Path) -> tuple[list[Raw], str | None]:
        """The entries after the bookmark, and the id of the file's last. Raises IrregularFile and OSError."""
        entries: dict[str, Raw] = {}
        last = self.last
        with path.open("rb") as file:
            for raw, _, _ in self._lines(file, entries):
                last = raw["id"]
                if last not in self.converter.outline.nearest:
                    entries.setdefault(raw["id"], raw)
        return list(entries.values()), last

    def advance(self, path: Path, published: Container[str], most: int) -> bool:
        """Go past at most about that many entries, as far as the log has them. True if there may be more."""
        waiting: dict[str, Raw] = {}
        starts: dict[str, int] = {}
        taken = 0
        with path.open("rb") as file:
            try:
                for line, start, end in self._lines(file, waiting):
                    if line["id"] in waiting or line["id"] in self.converter.outline.nearest:
                        continue
                    [raw] = self.gaps.blank([line])
                    if raw.get("type") == "compaction":
                        raw, starts[raw["id"]] = raw | {"summary": ""}, start
                    waiting[raw["id"]] = raw
                    if raw["id"] in published:
                        self.converter.convert(waiting.values())
                        self.summaries.update(starts)
                        self.offset, self.last, taken = end, raw["id"], taken + len(waiting)
                        waiting.clear()
                        starts.clear()
                    if taken >= most or (waiting and messages.conversation(raw)):
                        break
            except IrregularFile:
                if not taken:
                    raise
            self._seal = self._seal_of(file)
        return taken >= most

    def fits(self, path: Path) -> bool:
        """Whether a file starts and, at the bookmark, ends as the one that was read. Raises OSError."""
        with path.open("rb") as file:
            return self._seal_of(file) == self._seal

    def compaction(self, path: Path, entry_id: str) -> Raw | None:
        """One of the compactions in `summaries`, as the file has it."""
        try:
            with path.open("rb") as file:
                file.seek(self.summaries[entry_id])
                raw = reader.parse(file.readline().decode(errors="replace"))
        except OSError:
            return None
        return raw if raw and raw.get("id") == entry_id else None

    def _lines(self, file: BinaryIO, also_known: Container[str]) -> Iterator[tuple[Raw, int, int]]:
        """Each entry after the bookmark, and where its line starts and ends. Torn lines are passed over."""
        file.seek(self.offset)
        end = self.offset
        for line in file:
            start, end = end, end + len(line)
            raw = reader.parse(line.decode(errors="replace"))
            if not start:
                if not raw or raw.get("version", 1) == 1:
                    raise IrregularFile
            elif raw is not None:
                parent = raw.setdefault("parentId", None)
                is_placed = parent is None or (
                    isinstance(parent, str)
                    and (parent in also_known or parent in self.converter.outline.nearest)
                )
                if not is_placed or raw.get("type") == "session" or not isinstance(raw.get("id"), str):
                    raise IrregularFile
                yield raw, start, end

    def _seal_of(self, file: BinaryIO) -> str:
        size, found = min(SEAL_BYTES, self.offset), hashlib.sha256()
        for start in (0, self.offset - size):
            file.seek(start)
            found.update(file.read(size))
        return found.hexdigest()
