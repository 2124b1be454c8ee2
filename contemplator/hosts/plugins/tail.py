"""Reads a transcript while its host is writing it."""

import time
from pathlib import Path

from contemplator.formats import rows
from contemplator.formats.rows import Row
from contemplator_events.errors import BadInput

LAG_SECONDS = 2  # that a row may take to reach the file
POLL_SECONDS = 0.02


class Tail:
    """Gives each row once. A line that is not finished yet is left for the next read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._offset = 0
        self._uuids: set[str] = set()

    def read(self, through: str = "") -> list[Row]:
        """The new rows. It first waits a little for the row with the uuid `through`, if one is named."""
        deadline, found = time.monotonic() + LAG_SECONDS, self._new_rows()
        while through and through not in self._uuids and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
            found += self._new_rows()
        self._uuids.add(through)  # one that never came is not waited for again
        return found

    def _new_rows(self) -> list[Row]:
        try:
            with self.path.open("rb") as file:
                if self._offset:
                    file.seek(self._offset - 1)
                    if file.read(1) != b"\n":  # the host has rewritten the file
                        file.seek(0)
                start, data = file.tell(), file.read()
        except FileNotFoundError:
            return []
        except OSError as error:
            raise BadInput(f"cannot read {self.path}: {error.strerror}") from None
        *lines, unfinished = data.split(b"\n")
        self._offset = start + len(data) - len(unfinished)
        found = list(filter(None, (rows.parse(line.decode(errors="replace")) for line in lines)))
        self._uuids.update(rows.string(row.get("uuid")) for row in found)
        return found
