"""Keeps the log level with whichever session a host's latest request names."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar, cast

from contemplator import config
from contemplator.core.intake.entries import Item
from contemplator.engine import switch
from contemplator.engine.live import OutOfStep
from contemplator.formats.rows import Row
from contemplator.formats.transcript import Format
from contemplator.hosts.bridge import protocol
from contemplator.hosts.bridge.attachment import Attachment
from contemplator.hosts.bridge.link import Link
from contemplator.hosts.bridge.rpc import Peer
from contemplator.hosts.plugins import off
from contemplator.hosts.plugins.tail import Tail
from contemplator_events.errors import BadInput


class Place(protocol.Params):
    """Where the host is. `through` is the uuid of its latest row, and `speaks` says that the talk goes on.

    While it `is_settled`, no reply is being written.
    """

    session: str
    file: str = ""
    cwd: str = "."
    through: str = ""
    speaks: bool = False
    is_settled: bool = False
    moves: int = 0
    window: int | None = None
    model: protocol.Text = ""
    interactive: bool = False


class Followed(Attachment):
    """A session whose entries come from its host's transcript."""

    HOST: ClassVar[str]
    FORMAT: ClassVar[Format]
    FLAGS: ClassVar[dict[str, Any]]

    def convert(self, rows: list[Row], place: Place) -> tuple[list[Item], str | None]:
        """The items in some new rows, and the leaf after them."""
        raise NotImplementedError

    def follow(self, rows: list[Row], place: Place) -> None:
        items, leaf = self.convert(rows, place)
        self.host_model = place.model
        if place.window and place.window > 0:
            self.live.configure(agent_window=place.window)
        self.live.buffer(items)
        self.live.sync(leaf, is_history=not self.is_synced)
        self.moves, self.is_synced = place.moves, True
        self.offers.record()


Session = TypeVar("Session", bound=Followed)
Answer = TypeVar("Answer")


class Follower(Generic[Session]):
    """Each request says where the host is, so a process that has just been started can answer any of them."""

    def __init__(self, peer: Peer, kind: type[Session]) -> None:
        self._peer = peer
        self._kind = kind
        self._link: Link | None = None
        self._place: Place | None = None
        self._tail: Tail | None = None
        self._parent: str | None = None  # unknown until the file has conversation

    def at(self, place: Place, act: Callable[[Session], Answer]) -> Answer:
        """Take in what is new, then act. Raises Off."""
        try:
            return self._act(place, act)
        except OutOfStep:
            self.close()
            return self._act(place, act)

    def close(self) -> None:
        self._detach()
        self._place = None

    def _act(self, place: Place, act: Callable[[Session], Answer]) -> Answer:
        try:
            link = self._level(place)
        except BaseException:
            self.close()  # rows may have been read and not taken
            raise
        answer = act(cast(Session, link.attached))
        link.updates.send()
        return answer

    def _level(self, place: Place) -> Link:
        if not self._place or (self._place.session, self._place.file) != (place.session, place.file):
            self._detach()
            self._place, self._parent = place, None
            self._tail = Tail(Path(place.file)) if place.file else None
            self._settings, self._problems = config.read(self._kind.FLAGS)
        self._check_on(place)
        rows = self._tail.read(place.through) if self._tail else []
        if rows and self._parent is None:
            self._find_parent(place)
        link = self._link = self._link or self._attach(place)
        cast(Session, link.attached).follow(rows, place)
        return link

    def _find_parent(self, place: Place) -> None:
        """A fork's file may be written only after we have attached, and then we attach again."""
        try:
            self._parent = self._kind.FORMAT.read(Path(place.file), lambda _: None).opened.parent
        except BadInput:
            return
        if self._parent:
            self._detach()
            self._check_on(place)

    def _check_on(self, place: Place) -> None:
        sessions = place.session, self._parent or ""
        if cause := off.why_off(self._settings, place.cwd, bool(place.file), *sessions):
            if place.speaks and place.file:
                off.keep_off(place.session)
            raise off.Off(f"it is off {cause}")

    def _attach(self, place: Place) -> Link:
        params = protocol.Initialize(
            protocol=protocol.VERSION,
            header={"id": place.session, "cwd": place.cwd, "parentSession": self._parent},
            file=place.file,
            host=self._kind.HOST,
            trusted=True,  # the host reads the folder's own instructions too
            interactive=place.interactive,
        )
        if self._problems:
            listed = "\n".join(problem.text for problem in self._problems)
            self._peer.notify("warning", {"text": f"these settings were left out:\n{listed}"})
        return Link(self._peer, switch.for_session(self._settings, bool(place.file)), params, self._kind)

    def _detach(self) -> None:
        if self._link:
            self._link.close()
            self._link = None
