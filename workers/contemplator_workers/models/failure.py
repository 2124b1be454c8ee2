"""Why an attempt failed."""

from contemplator.core.text.clean import clean
from contemplator.core.text.lines import shorten
from contemplator_events.types.records import Usage
from contemplator_events.types.work import FailureKind

MAX_WORDS_CHARACTERS = 4000


class Failure(Exception):
    """A failed attempt. `wait` is the seconds before another can succeed, where that is known."""

    def __init__(self, kind: FailureKind, cause: str, wait: float = 0) -> None:
        self.kind = kind
        self.words = cause[:MAX_WORDS_CHARACTERS]
        """The cause before it was cleaned and shortened. It is never stored."""
        self.cause = shorten(clean(self.words), 400)
        self.wait = wait
        self.usage = Usage()
        """What the provider counted for the failed call, if it said."""
        super().__init__(self.cause)


class Yielded(Failure):
    """The call gave way to the agent, which needs the same server."""

    def __init__(self) -> None:
        super().__init__("host", "it gave way to the agent, which uses the same model server")
