"""Why an attempt failed."""

from contemplator.text.clean import clean
from contemplator.text.lines import brief
from contemplator_events.work import FailureKind


class Failure(Exception):
    """`wait` is the least number of seconds before another try can succeed, where that is known."""

    def __init__(self, kind: FailureKind, cause: str, wait: float = 0) -> None:
        self.kind = kind
        self.cause = brief(clean(cause[:4000]), 400)
        self.wait = wait
        super().__init__(self.cause)
