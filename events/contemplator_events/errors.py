"""Every error that the project raises on purpose. Each message is one line that names its cause."""


class Error(Exception):
    """The base of all contemplator errors."""


class BadInput(Error, ValueError):
    """A file, an entry or a setting was refused. Nothing of it was stored."""


class NotFound(Error, LookupError):
    """No session, entry or memory has that id."""


class Unavailable(Error, ConnectionError):
    """Redis or the workers cannot be reached."""


class WaitTimeout(Error, TimeoutError):
    """Work was still due when the time ran out. It carries on in the background."""


class UnreadableEvent(Error):
    """An event is damaged, or was written by a newer release."""


class LeaseLost(Error):
    """The append was refused because another worker may now hold the job."""


class StreamRebuilt(Error):
    """The append was refused because the stream is not the one that its writer read."""


class BudgetSpent(Error):
    """The append was refused because its reservation would pass a limit."""

    def __init__(self, message: str, *, daily: bool) -> None:
        super().__init__(message)
        self.daily = daily


class ArchiveMissing(Unavailable, UnreadableEvent):
    """A stream is archived, and its file is out of this machine's reach or damaged."""

    def __init__(self, message: str, length: int) -> None:
        super().__init__(message)
        self.length = length


class Deleted(BadInput):
    """The stream was deleted, and may not come back unless the user asks."""

    def __init__(self, stream: str) -> None:
        name = stream.removeprefix("session:")
        super().__init__(
            f"{stream} was deleted: to take it in again, first run `contemplator readmit {name}`"
        )
