"""What the first release decided while it folded. This says what its logs mean, so it never changes."""

import re
from collections.abc import Iterable

_WORD = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]|[^\W_\u3040-\u9fff\uac00-\ud7af]+")


def refused(text: str, forgotten: Iterable[str]) -> bool:
    """Whether a dream's note was passed over, for having 70% of its words in common with a forgotten one."""
    ours = set(_WORD.findall(text.casefold()))
    others = (set(_WORD.findall(other.casefold())) for other in forgotten)
    return any(len(ours & theirs) / (len(ours | theirs) or 1) >= 0.7 for theirs in others)
