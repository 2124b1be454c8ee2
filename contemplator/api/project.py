"""One project, as a program sees it."""

from contemplator.core.project.lookup import Note
from contemplator.core.project.marks import trigger_of
from contemplator.core.render.recall import Recall
from contemplator.engine import curating
from contemplator.engine.project import ProjectStream


class Project:
    """What is known across the sessions of one repository or folder. Get one from `Client.project`.

    Its methods first take in the edits that people have made under `.pi/memory/`. Those that change
    something raise `BadInput` if the setting `project_memory` is off.
    """

    def __init__(self, stream: ProjectStream) -> None:
        self.id = stream.id
        self.root = stream.root
        self._stream = stream

    def __repr__(self) -> str:
        return f"Project({str(self.root)!r})"

    def remember(
        self,
        text: str,
        category: str | None = None,
        *,
        pinned: bool = False,
        warn: str | None = None,
        block: str | None = None,
        everywhere: bool = False,
    ) -> Note:
        """Store a note in the user's own words. The text may start with its category, as in "[lesson] ...".

        `warn` or `block` makes it a guard, as in `guard`. With `everywhere` it is kept for all the user's projects.
        Raises `BadInput` for an unknown category or a wrong trigger, or unless the text has 1 to 4,000 characters.
        """
        trigger = trigger_of(warn, block)
        return curating.remember(self._stream, text, category, pinned, trigger=trigger, everywhere=everywhere)

    def guard(self, id: str, *, warn: str | None = None, block: str | None = None) -> Note:
        """Make a note warn of, or block, the calls that match a trigger. With neither, remove its guard.

        A trigger is a part of a command, or "regex:PATTERN", "path:GLOB" or "tool:NAME".
        Raises `NotFound`, or `BadInput` for a wrong trigger.
        """
        return curating.guard(self._stream, id, trigger_of(warn, block))

    def forget(self, id: str) -> None:
        """Take back a note or a page, for good. It can still be recalled by its id. Raises `NotFound`."""
        curating.forget(self._stream, id)

    def notes(self) -> list[Note]:
        """The doctrine, the scenes, the skills, and then the notes, the highest score first."""
        return self._stream.notes()

    def search(self, query: str, limit: int = 8) -> list[Note]:
        """The notes and pages that match best. Raises `BadInput` for a limit under 1."""
        return self._stream.search(query, limit)

    def recall(self, id: str) -> Recall:
        """A note or a page down to the words that someone typed, or an id from one of the project's sessions.

        Raises `NotFound`.
        """
        return self._stream.recall(id)

    def dream(self, timeout: float | None = None) -> str:
        """Distil what the project's sessions have observed, wait for that, and say what came of it.

        `timeout` is in seconds. It and the errors are those of `Session.wait`.
        """
        return self._stream.dream(timeout)
