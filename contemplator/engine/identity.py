"""Which project a checkout is.

The hash P:projects leads from the signs of a repository to its project's id. It holds hashes only, and is
filled in as checkouts are seen. A new project's id comes from its first commit, so an export needs none of it.

    chosen:HASH   this checkout was separated by hand     clone:HASH    the first line of its reflog
    commit:HASH   its first commit                        remote:HASH   its remote's host and path
    path:ID       a folder with no commits                owned:ID      that project belongs to a repository
    linked:ID     that project was linked into another
"""

import secrets
from collections.abc import Iterator
from contextlib import suppress

from contemplator.storage.backend import Backend
from contemplator.workspace.repository import Repository, locate
from contemplator_events import codec
from contemplator_events.errors import Error
from contemplator_events.ids import fingerprint
from contemplator_events.types.conversation import SessionOpened

ID_LENGTH = 16
PERSON = "person"
SECONDS_FOR_A_NEW_CLONE = 10  # to find its first commit
SECONDS_FOR_A_KNOWN_CLONE = 0.3


class Identities:
    """Tells the project of a checkout or of a session."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._key = backend.store.key("projects")

    def of(self, repository: Repository) -> str:
        signs = self._signs(repository)
        if not signs:
            return self.follow(self._of_folder(repository))
        known = next(filter(None, map(self._get, [self._chosen(repository, signs), *signs])), "")
        found = self._from_first_release(repository) or known or self._new(repository, signs)
        for name in (*signs, f"owned:{found}"):
            self._claim(name, found)
        return self.follow(found)

    def of_folder(self, folder: str) -> str:
        """Like `of`, for a session's folder, which may be gone."""
        repository = locate(folder)
        return self.of(repository) if repository.root.is_dir() else self.follow(repository.id)

    def of_session(self, opened: SessionOpened) -> str:
        """The first release stored no project, and knew one by its path."""
        if opened.project or not opened.cwd:
            return self.follow(opened.project)
        path_id = locate(opened.cwd).id
        return self.follow(path_id) if self.exists(path_id) else self.of_folder(opened.cwd)

    def sessions(self, project_id: str, names: list[str]) -> Iterator[tuple[str, SessionOpened, int]]:
        """Those of the sessions that belong to a project, each with its first event and its length."""
        projects: dict[tuple[str, str], str] = {}
        for name in names:
            with suppress(Error, IndexError, ValueError):
                page = self._backend.log.peek(f"session:{name}", count=1)
                if isinstance(opened := codec.decode(page.events[0]), SessionOpened):
                    place = opened.project, opened.cwd
                    if place not in projects:
                        projects[place] = self.of_session(opened)
                    if projects[place] == project_id:
                        yield name, opened, page.length

    def follow(self, project_id: str) -> str:
        """The project that this one has been linked into, or else itself."""
        passed = set()
        while project_id not in passed:
            passed.add(project_id)
            project_id = self._get(f"linked:{project_id}") or project_id
        return project_id

    def exists(self, project_id: str) -> bool:
        score = self._backend.store.run(
            lambda client: client.zscore(self._backend.store.key("streams"), f"project:{project_id}")
        )
        return score is not None

    def link(self, project_id: str, into: str) -> None:
        self._set(f"linked:{project_id}", into)

    def separate(self, repository: Repository) -> None:
        """Make a checkout, with its worktrees, a new project."""
        new = secrets.token_hex(ID_LENGTH // 2)
        signs = self._signs(repository)
        own = [self._chosen(repository, signs), *(sign for sign in signs if sign.startswith("clone:"))]
        for name in own if signs else [f"path:{repository.id}"]:
            self._set(name, new)

    def person(self) -> str:
        """The id under which the user's own preferences are kept. On a shared Redis, each data folder has one."""
        if self._backend.runtime:
            return PERSON
        file = self._backend.settings.home / "person"
        if not file.exists():
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with suppress(FileExistsError), file.open("x") as new:
                new.write(secrets.token_hex(ID_LENGTH // 2))
        return f"{PERSON}-{fingerprint(file.read_text().strip())}"

    def _signs(self, repository: Repository) -> list[str]:
        """What a repository is known by, the surest first."""
        if not repository.shared_git:
            return []
        move = repository.first_move()
        is_known = bool(move and self._get(f"clone:{fingerprint(move, length=ID_LENGTH)}"))
        commit = repository.first_commit(SECONDS_FOR_A_KNOWN_CLONE if is_known else SECONDS_FOR_A_NEW_CLONE)
        values = {"clone": move, "commit": commit, "remote": repository.remote()}
        return [f"{kind}:{fingerprint(value, length=ID_LENGTH)}" for kind, value in values.items() if value]

    def _of_folder(self, repository: Repository) -> str:
        """A folder with no commits is known by its path, unless a repository has taken that project with it."""
        name = f"path:{repository.id}"
        found = self._get(name) or repository.id
        while self._get(f"owned:{found}"):
            found = fingerprint(found, length=ID_LENGTH)
        self._set(name, found)
        return found

    def _from_first_release(self, repository: Repository) -> str:
        """The project that the first release kept for this path, if nothing has claimed it yet."""
        path_id = repository.id
        is_free = not (self._get(f"owned:{path_id}") or self._get(f"path:{path_id}"))
        return path_id if is_free and self.exists(path_id) else ""

    def _new(self, repository: Repository, signs: list[str]) -> str:
        """A folder keeps its project through its first commit, but does not pass it on to a clone."""
        folders = self._get(f"path:{repository.id}")
        if folders and not self._get(f"owned:{folders}") and not repository.is_clone():
            return folders
        return next((sign for sign in signs if not sign.startswith("clone:")), signs[0]).partition(":")[2]

    def _chosen(self, repository: Repository, signs: list[str]) -> str:
        """A sign of this repository at this path, which outlasts its reflog."""
        lasting = next((sign for sign in signs if not sign.startswith("clone:")), "")
        return f"chosen:{fingerprint(repository.id, lasting)}"

    def _get(self, name: str) -> str:
        return str((self._backend.store.run(lambda client: client.hget(self._key, name)) or b"").decode())

    def _set(self, name: str, value: str) -> None:
        self._backend.store.run(lambda client: client.hset(self._key, name, value))

    def _claim(self, name: str, value: str) -> None:
        self._backend.store.run(lambda client: client.hsetnx(self._key, name, value))
