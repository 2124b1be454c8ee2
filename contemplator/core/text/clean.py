"""The one cleaning that all text gets before it is stored: valid Unicode, no credentials, no images."""

import json
import math
import re
from typing import Any

from contemplator.core.text import credentials
from contemplator_events.erasure import REDACTED

MAX_ARGUMENT_DEPTH = 32
MIN_SECRET_CHARACTERS = 6  # no credential is found in a shorter text

_IMAGE = re.compile(r"data:(image/[\w.+-]{1,40});base64,[A-Za-z0-9+/=]{100,}")
_COLOUR = re.compile(rb"(?:\x1b|\\(?:u001[bB]|x1[bB]|033|e))\[[0-9;]{0,40}[mK]")


def clean(text: str) -> str:
    """A text that has a credential under its terminal colours loses the colours too."""
    if len(text) < MIN_SECRET_CHARACTERS and text.isascii():
        return text
    text = _IMAGE.sub(lambda image: image_marker(image[1]), text)
    try:
        data = text.encode()
    except UnicodeEncodeError:
        # The round trip joins surrogate pairs, and replaces the lone ones that JavaScript lets through.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        data = text.encode()
    plain = _COLOUR.sub(b"", data)
    if len(plain) < len(data) and (spans := credentials.find(plain)):
        return _redacted(plain, spans)
    spans = credentials.find(data)
    return _redacted(data, spans) if spans else text


def clean_json(value: Any, depth: int = 0) -> Any:
    """Clean every string in a tool's arguments. What JSON cannot hold, or is nested too deep, becomes text."""
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if not isinstance(value, dict | list | tuple):
        return value if value is None or isinstance(value, int | float) else clean(str(value))
    if depth == MAX_ARGUMENT_DEPTH:
        return clean(json.dumps(value, ensure_ascii=False, default=str))
    if isinstance(value, dict):
        fields = ((clean(str(name)), clean_json(item, depth + 1)) for name, item in value.items())
        return {name: REDACTED if _is_secret_field(name, item) else item for name, item in fields}
    return [clean_json(item, depth + 1) for item in value]


def image_marker(media_type: str) -> str:
    return f"[image: {media_type}]"


def _is_secret_field(name: str, value: Any) -> bool:
    return isinstance(value, str) and credentials.is_secret_field(name, value)


def _redacted(data: bytes, spans: list[credentials.Span]) -> str:
    parts, done = [], 0
    for start, end in spans:
        if start >= done:
            parts += [data[done:start], REDACTED.encode()]
        done = max(done, end)
    return b"".join([*parts, data[done:]]).decode(errors="replace")
