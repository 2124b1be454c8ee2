"""Keeps one checkout's files and its project's ledger level with each other."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from contemplator import clock
from contemplator.core.project import promotions as offers
from contemplator.core.project.ledger import ProjectLedger
from contemplator.core.project.notes import wording
from contemplator.storage.projector import Projector
from contemplator.workspace import pages, promotions, topics
from contemplator.workspace.edits import TopicEdits, seen_line
from contemplator.workspace.folder import Changed, File, Folder
from contemplator.workspace.history import History
from contemplator.workspace.repository import Repository, locate
from contemplator.workspace.seen import Seen, SeenLine, locked
from contemplator_events.errors import BadInput, Unavailable
from contemplator_events.ids import fingerprint
from contemplator_events.types.records import Event

ATTEMPTS = 3
ATTRIBUTES = ("memory/.gitattributes", "# Keep both sides' additions.\n*.md merge=union\n")
IGNORED = ("memory/.gitignore", "# One person's own decisions.\n/promotions.md\n/.gitignore\n")


class Checkout:
    """Takes people's edits in as events, and writes the notes out.

    In a git repository it writes only after a change that was made from this checkout, so reading and
    pulling leave the tree clean.
    """

    def __init__(
        self,
        repository: Repository,
        home: Path,
        projector: Projector[ProjectLedger],
        append: Callable[..., None],
    ) -> None:
        self.shipped: frozenset[str] = frozenset()
        """The ids of the repository's notes and pages that the files held at the last sync."""
        self._repository, self._projector, self._append = repository, projector, append
        name = fingerprint(repository.checkout_id, projector.stream, projector.log.store.prefix, length=16)
        self._record = home / "checkouts" / f"{name}.json"
        self._folder = Folder(repository.root)
        self._signature = ""

    def sync(self, changed_here: bool = False) -> list[str]:
        """Returns what could not be read or written. Nothing is created while there is nothing to say."""
        try:
            if (now := locate(self._repository.root)).root == self._repository.root:
                self._repository = now  # there may have been a `git init`
            if not changed_here and self._signature == self._sign():
                return []
            with locked(self._record) as seen:
                seen.owes_write |= changed_here
                for _ in range(ATTEMPTS):
                    with suppress(
                        Changed
                    ):  # somebody is editing; if they keep at it, the next sync catches up
                        if changed_here or seen.signature != self._sign():
                            self._sync(seen)
                        self._signature = seen.signature
                        break
                self.shipped = frozenset(seen.shipped)
                return seen.problems
        except Unavailable:
            raise
        except (BadInput, OSError) as error:
            return [f"the files under {self._repository.root / '.pi'} are out of date: {error}"]

    def _names(self) -> tuple[list[str], list[str]]:
        """The topic files, with those that a category would be written to, and the files of the pages."""
        found = self._folder.names(topics.FOLDER)
        taken = {name.lower() for name in found}
        wanted = [
            name for stem in topics.STEMS.values() if (name := f"{topics.FOLDER}/{stem}.md") not in taken
        ]
        return [*found, *wanted], [*self._folder.names(pages.SCENES), pages.DOCTRINE]

    def _sign(self, hashes: dict[str, str] | None = None) -> str:
        """A hash of all that a sync depends on. `hashes` are those of the files as a sync has left them."""
        if hashes is None:
            topic_names, page_names = self._names()
            hashes = {name: self._folder.hash(name) for name in (*topic_names, *page_names, promotions.NAME)}
        files = sorted(f"{name!a} {value}" for name, value in hashes.items() if value)
        with self._projector.read() as ledger:
            return fingerprint(
                self._projector.epoch, str(ledger.revision), self._repository.last_move(), *files
            )

    def _sync(self, seen: Seen) -> None:
        folder, repository, now = self._folder, self._repository, clock.now()
        folder.erase, folder.hashes = self._projector.log.eraser().text, {}
        history = History(repository, folder, seen.head)
        problems: list[str] = []
        topic_names, page_names = self._names()
        topic_files = self._read(dict.fromkeys([*topic_names, *seen.lines]), problems)
        page_files, promotion_files = (
            self._read(page_names, problems),
            self._read([promotions.NAME], problems),
        )
        seen.owes_write &= repository.root.is_dir()
        has_unread, same_branch = bool(problems), seen.branch == repository.branch()
        problems += [problem for file in topic_files for problem in topics.parse(file)[1]]

        with self._projector.read() as ledger:

            def take(events: Iterable[Event]) -> None:
                self._append(*events)
                with self._projector.read() as fresh:
                    if fresh is not ledger:
                        raise Changed

            edits = TopicEdits(ledger, topic_files, seen, history, same_branch)
            take(edits.to_notes(now))
            take(edits.to_marks())
            take(pages.edits(ledger, page_files, seen, history, same_branch, now))
            for file in promotion_files if seen.signature else ():
                if file.data is not None and history.staged(file.name):
                    problems.append(promotions.TRACKED)
                    promotion_files = []
                else:
                    take(promotions.edits(ledger, file, problems))
            problems += [f".pi/{name} {topics.STALE}" for name in edits.stale]
            problems += _idle_marks(ledger, edits)

            seen.owes_write |= bool(edits.stale) or self._must_write(ledger, seen)
            self._note_what_was_read(seen, ledger, edits, topic_files, page_files, history)
            if seen.owes_write:
                self._write(seen, ledger, topic_files, page_files)
                seen.owes_write = has_unread
            for file in promotion_files:
                written = promotions.rewritten(ledger, file, frozenset(seen.shipped))
                if written and not history.staged(file.name):
                    folder.create(*IGNORED)
                    folder.write(file, *written)
            seen.problems = list(dict.fromkeys(problems))
            seen.signature = self._sign(folder.hashes)

    def _read(self, names: Iterable[str], problems: list[str]) -> list[File]:
        files = []
        for name in names:
            try:
                files.append(self._folder.read(name))
            except BadInput as error:
                problems.append(str(error))
        return files

    def _must_write(self, ledger: ProjectLedger, seen: Seen) -> bool:
        """True outside git, after a dream that this checkout asked for, and once a text has been erased."""
        repository = self._repository
        if not (repository.root / ".git").exists():
            return repository.root.is_dir()
        is_our_dream = ledger.dreamt_for == repository.checkout_id and ledger.dream_position > seen.position
        return bool(seen.signature) and (is_our_dream or seen.epoch not in ("", self._projector.epoch))

    def _note_what_was_read(
        self,
        seen: Seen,
        ledger: ProjectLedger,
        edits: TopicEdits,
        topic_files: list[File],
        page_files: list[File],
        history: History,
    ) -> None:
        """Done before any writing, so that an interrupted write cannot make an edit count twice."""
        lines: dict[str, dict[str, SeenLine]] = {file.name: {} for file in topic_files}
        for key, line in edits.lines.items():
            lines[line.file.name][key] = seen_line(line.item)
        seen.dreamt = {
            name: keys for name, keys in seen.dreamt.items() if lines.get(name) == seen.lines.get(name)
        }
        seen.lines = {name: found for name, found in (seen.lines | lines).items() if found}
        seen.pages |= {file.name: fingerprint(file.text) for file in page_files}
        held = (ledger.active.get(wording(line.item.text)) for line in edits.lines.values())
        seen.shipped = [note.id for note in held if note and note.is_shipped] + pages.shipped(
            ledger, page_files
        )
        seen.epoch, seen.position = self._projector.epoch, ledger.position
        seen.branch, seen.head, seen.signature = self._repository.branch(), history.head, "unfinished"

    def _write(
        self, seen: Seen, ledger: ProjectLedger, topic_files: list[File], page_files: list[File]
    ) -> None:
        folder = self._folder
        for file, text in topics.rewritten(ledger, topic_files):
            folder.write(file, text)
            items, before = topics.parse(File(file.name, b"", text))[0], seen.lines.get(file.name, {})
            seen.lines[file.name] = {item.key: seen_line(item) for item in items}
            added = (
                (item.key, ledger.active.get(wording(item.text))) for item in items if item.key not in before
            )
            dreamt = [key for key, note in added if note and note.record.by == "dreamer"]
            seen.dreamt[file.name] = [*seen.dreamt.get(file.name, ()), *dreamt]
            if (self._repository.root / ".git").exists():
                folder.create(*ATTRIBUTES)
        pages.write(ledger, folder, page_files, seen)
        pages.write_skills(ledger, folder, seen)


def _idle_marks(ledger: ProjectLedger, edits: TopicEdits) -> list[str]:
    """A report of each line that is marked as enforced, though its note has no trigger."""
    marked = (
        line for line in edits.lines.values() if line.item.marks.enforced and not line.item.marks.trigger
    )
    return [
        f".pi/{line.file.name}, line {line.item.start + 1}, {topics.NO_TRIGGER}"
        for line in marked
        if (note := ledger.active.get(wording(line.item.text))) and not offers.in_force(ledger, note)
    ]
