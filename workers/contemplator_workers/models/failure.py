"""Why an attempt failed."""

from contemplator.core.text.clean import clean
from contemplator.core.text.lines import shorten
from contemplator_events.types.work import FailureKind


class Failure(Exception):
    """A failed attempt. `wait` is the seconds before another can succeed, where that is known."""

    def __init__(self, kind: FailureKind, cause: str, wait: float = 0) -> None:
        self.kind = kind
        self.cause = shorten(clean(cause[:4000]), 400)
        self.wait = wait
        super().__init__(self.cause)
