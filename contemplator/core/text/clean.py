"""The one cleaning that all text gets before it is stored: valid Unicode, no credentials, no images."""

import json
from typing import Any

import re2

from contemplator_events.erasure import REDACTED

MAX_ARGUMENT_DEPTH = 32
MIN_SECRET_CHARACTERS = 6  # characters that any pattern below needs

_SECRET_NAME = (
    r"(?:api[_-]?key|secret(?:[_-]?(?:access[_-]?)?key)?|token|passw(?:or)?d|private[_-]?key|account[_-]?key)"
)
_TOKENS = (
    r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----"
    r"(?s:.*?-----END [A-Z ]*PRIVATE KEY[A-Z ]*-----|(?:(?:\s|\\n)+[A-Za-z0-9+/=]{16,})+)",
    r"\bsk-(?:ant|proj|or|svcacct|admin)-[\w-]{16,}",
    r"\bsk-[A-Za-z0-9]{20,}[\w-]*",
    r"\b(?:[sr]k_(?:live|test)|whsec|gsk|hf|npm|dop_v1|shpat)_[A-Za-z0-9]{16,}",
    r"\b(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|glpat-[\w-]{16,})",
    r"\b(?:xox[abeprs]|xapp)-[\w-]{10,}",
    r"\bhooks\.slack\.com/services/[\w/]{20,}",
    r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"\b(?:AIza[\w-]{30,}|ya29\.[\w-]{20,}|GOCSPX-[\w-]{20,})",
    r"\b(?:pypi-AgE[\w-]{30,}|(?:xai|pplx)-[A-Za-z0-9]{32,}|SG\.[\w-]{16,}\.[\w-]{16,})",
    r"\beyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]{8,}",
)
# In these the group is the secret, and the words around it stay.
_LABELLED = (
    r"://[^\s:/@]*:([^\s/@$<{*][^\s/]*)@",
    r"(?i:authorization[\"']?\s*[:=]\s*[\"']?(?:basic|token|bearer) )([\w.~+/=-]{8,})",
    r"\bBearer ([\w.~+/=-]{20,})",
    r"(?:API_?KEY|SECRET|SECRET_(?:ACCESS_)?KEY|TOKEN|PASSWORD|PASSWD)=[\"']?([^\s\"'$<({\[][^\s\"']{5,})",
)
# Code assigns to these names all the time, so the value must also look like a secret.
_ASSIGNED = rf"(?i:{_SECRET_NAME})[\"']?\s*[:=]\s*[\"']?([\w.~+/=@!#%^&*-]{{8,}}\(?)"
_IMAGE = r"data:(image/[\w.+-]+);base64,[A-Za-z0-9+/=]{100,}"

# RE2 takes linear time on any input. On bytes it need not translate offsets.
_PATTERN = re2.compile("|".join((*_TOKENS, *_LABELLED, _ASSIGNED, _IMAGE)).encode())
_ASSIGNED_GROUP, _IMAGE_GROUP = len(_LABELLED) + 1, len(_LABELLED) + 2
_SECRET_KEY = re2.compile(rf"(?i){_SECRET_NAME}$")
_CODE = re2.compile(rb"\($|^[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+$|^[./~]")


def clean(text: str) -> str:
    if len(text) < MIN_SECRET_CHARACTERS and text.isascii():
        return text
    try:
        data = text.encode()
    except UnicodeEncodeError:
        # The round trip joins surrogate pairs, and replaces the lone ones that JavaScript lets through.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        data = text.encode()
    if not _PATTERN.search(data):
        return text
    cleaned: bytes = _PATTERN.sub(_replacement, data)
    return cleaned.decode(errors="replace")


def clean_json(value: Any, depth: int = 0) -> Any:
    """Clean every string in a tool's arguments. What is nested too deep to store becomes JSON text."""
    if isinstance(value, str):
        return clean(value)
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
    return isinstance(value, str) and len(value) >= 8 and " " not in value and bool(_SECRET_KEY.search(name))


def _looks_secret(value: bytes) -> bool:
    letters = value.translate(None, b"0123456789")
    return letters != value and letters.lower() != letters.upper() and not _CODE.search(value)


def _replacement(match: Any) -> bytes:
    whole: bytes = match.group()
    group = match.lastindex
    if group is None:
        return REDACTED.encode()
    if group == _IMAGE_GROUP:
        return image_marker(match.group(group).decode()).encode()
    if group == _ASSIGNED_GROUP and not _looks_secret(match.group(group)):
        return whole
    start, end = (offset - match.start() for offset in match.span(group))
    return whole[:start] + REDACTED.encode() + whole[end:]
