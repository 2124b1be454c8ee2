"""Takes people's edits in as events, then writes the files level with the ledger."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from contemplator import clock
from contemplator.core.project.ledger import ProjectLedger
from contemplator.storage.projector import Projector
from contemplator.workspace import pages, promotions, topics
from contemplator.workspace.folder import Changed, File, Folder
from contemplator_events.errors import BadInput, Unavailable
from contemplator_events.types.records import Event

ATTEMPTS = 3


def sync(root: Path, projector: Projector[ProjectLedger], append: Callable[[Event], None]) -> list[str]:
    """Returns what could not be read or written. Nothing is created while there is nothing to say."""
    folder = Folder(root)
    with projector.read() as ledger:
        if not root.is_dir() or not (ledger.active or folder.exists()):
            return []
    folder.erase = projector.log.eraser().text
    problems: list[str] = []
    try:
        with folder.locked():
            for _ in range(ATTEMPTS):
                with suppress(Changed):  # somebody is editing; if they keep at it, the next sync catches up
                    _sync(folder, projector, append, problems)
                    break
    except Unavailable:
        raise
    except (BadInput, OSError) as error:
        problems.append(f"the files under {root / '.pi'} are out of date: {error}")
    return list(dict.fromkeys(problems))


def _sync(
    folder: Folder, projector: Projector[ProjectLedger], append: Callable[[Event], None], problems: list[str]
) -> None:
    def read(names: Iterable[str]) -> list[File]:
        files = []
        for name in names:
            try:
                files.append(folder.read(name))
            except BadInput as error:
                problems.append(str(error))
        return files

    found = {name.lower(): name for name in folder.names(topics.FOLDER)}
    wanted = [name for stem in topics.STEMS.values() if (name := f"{topics.FOLDER}/{stem}.md") not in found]
    topic_files = read([*folder.names(topics.FOLDER), *wanted])
    page_files, promotion_files = read([*folder.names(pages.SCENES), pages.DOCTRINE]), read([promotions.NAME])
    problems += [problem for file in topic_files for problem in topics.parse(file)[1]]

    now = clock.now()
    with projector.read() as ledger:

        def take(events: Iterable[Event]) -> None:
            for event in events:
                append(event)
                with projector.read() as fresh:
                    if fresh is not ledger:
                        raise Changed

        take(topics.edits(ledger, topic_files, now))
        take(pages.edits(ledger, page_files, now))
        for file in promotion_files:
            take(promotions.edits(ledger, file, problems))
            if written := promotions.rewritten(ledger, file):
                folder.write(file, *written)
        for file, text, stamp in topics.rewritten(ledger, topic_files):
            folder.write(file, text, stamp)
        pages.write(ledger, folder, page_files)
        pages.write_skills(ledger, folder)
