"""Keeps quoted text from passing for the markup around it."""

import re

_WRAPPER = re.compile(
    r"<(?=\s{0,20}/?\s{0,20}(?:summary|project_memory|relevant-memories|system[-_]reminder|(?:read|modified)-files)\b)",
    re.IGNORECASE,
)


def inert(text: str) -> str:
    """Text that can neither open nor close a block that we or a host put it in."""
    return _WRAPPER.sub("&lt;", text)
