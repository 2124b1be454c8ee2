"""One attachment's connection to the log."""

from contemplator.core.settings import Settings
from contemplator.core.text.lines import printable
from contemplator.engine.connection import Connection
from contemplator.engine.presence import Presence
from contemplator.hosts.bridge import protocol
from contemplator.hosts.bridge.attachment import Attachment
from contemplator.hosts.bridge.rpc import Peer
from contemplator.hosts.bridge.updates import Updates

EMBEDDING_SECONDS = 1.5


class Link:
    """One attachment, with the threads that follow its two streams and pass the workers' requests on."""

    def __init__(
        self, peer: Peer, settings: Settings, params: protocol.Initialize, kind: type[Attachment] = Attachment
    ) -> None:
        self.connection = Connection(settings, self._warn)
        self.backend = self.connection.backend
        self._peer = peer
        try:
            if settings.uses_models:
                self.backend.ensure_workers()
            self.attached = kind(self.connection, params)
            if embedder := self.connection.embedder:
                embedder.timeout_seconds = EMBEDDING_SECONDS
            self.updates = Updates(self.attached, peer)
            self._presence = Presence(
                self.attached.live,
                peer.request if settings.relay else None,
                lambda: self.attached.is_synced,
                self.updates.send,
            )
        except BaseException:
            self.backend.close()
            raise

    def close(self) -> None:
        self._presence.close()
        self.backend.store.revive = lambda: None
        self.connection.close()

    def _warn(self, text: str) -> None:
        self._peer.notify("warning", {"text": printable(text)})
