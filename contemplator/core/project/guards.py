"""Guards: the triggers that are in force, and the tool calls that they are about."""

import posixpath
from collections.abc import Iterator
from fnmatch import fnmatchcase

from contemplator.core.project import marks, promotions
from contemplator.core.project.ledger import ProjectLedger
from contemplator.core.project.marks import Marks
from contemplator.core.project.notes import Note
from contemplator_events.types.project import Trigger
from contemplator_events.types.records import RecordedCall


def marks_of(ledger: ProjectLedger, note: Note) -> Marks:
    """The marks that the note's line should have."""
    trigger = note.guard or promotions.in_force(ledger, note)
    is_marked = note.record.basis != "user" and not note.first_release
    return Marks(
        pinned=note.pinned,
        enforced=note.enforced,
        trigger=trigger if trigger and (note.guard or not marks.fault(trigger)) else None,
        basis=note.record.basis if is_marked else None,
    )


def fires(trigger: Trigger, call: RecordedCall, root: str, cwd: str) -> bool:
    """Whether a trigger is about this call, whichever tool runs the command or writes the path."""
    if trigger.kind == "tool_name":
        return call.name.casefold() == trigger.value.casefold()
    if trigger.kind == "file_modified":
        paths = (posixpath.normpath(posixpath.join(cwd, path.removeprefix("@"))) for path in call.written)
        return any(_covers(trigger.value, path, root) for path in paths)
    if trigger.kind == "bash_contains":
        return trigger.value in call.command or trigger.value in " ".join(call.command.split())
    pattern = marks.compiled(trigger.value)
    return bool(call.command and pattern and pattern.search(call.command))


def _covers(glob: str, path: str, root: str) -> bool:
    """Whether a glob names an absolute path, a folder above it, or something in a folder that is being changed.

    A relative glob may match at any depth, but never in the names of the folders above the root.
    """
    glob = posixpath.normpath(glob)
    if not posixpath.isabs(glob):
        path = path.removeprefix(root.rstrip("/") + "/")
    return glob.startswith(f"{path}/") or any(fnmatchcase(path, form) for form in _forms(glob))


def _forms(glob: str) -> Iterator[str]:
    for form in {glob, glob.replace("**/", "")}:
        yield from (form, f"{form}/*", f"*/{form}", f"*/{form}/*")
