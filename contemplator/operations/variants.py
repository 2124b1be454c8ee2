"""The forms that a leaked text takes on its way into events and files."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from os.path import commonprefix

from contemplator.core.text.clean import clean
from contemplator.core.text.lines import one_line
from contemplator.core.text.markup import inert
from contemplator_events.erasure import REDACTED, reword
from contemplator_events.errors import BadInput

MIN_CHARACTERS = 6
MAX_CHARACTERS = 100_000
MIN_PIECE_CHARACTERS = 12
CUT = "…"


def of(text: str) -> list[str]:
    """The ways in which a text gets stored: as it is, on one line, partly redacted, or inside JSON."""
    text = text.strip().replace("\r\n", "\n")
    if not MIN_CHARACTERS <= len(text) <= MAX_CHARACTERS:
        raise BadInput(
            f"the text to redact must have {MIN_CHARACTERS} to {MAX_CHARACTERS:,} characters, not {len(text):,}"
        )
    if text in REDACTED:
        raise BadInput(f"{REDACTED} is what takes the place of a redacted text, so it cannot be redacted")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise BadInput("the text to redact is not valid UTF-8") from None
    found = []
    for whole in (text, clean(text)):
        lines = list(filter(None, map(one_line, whole.split("\n"))))
        as_observed = [mark.join(lines) for mark in (" ¶ ", " ⏎ ")]  # the second is in older logs
        found += [whole, whole.replace("\n", "\r\n"), one_line(whole), inert(one_line(whole)), *as_observed]
    found += [_escaped(form, ascii_only) for form in found for ascii_only in (False, True)]
    return [form for form in dict.fromkeys(found) if len(form) >= MIN_CHARACTERS and form not in REDACTED]


def pieces(forms: list[str], events: Iterable[bytes]) -> set[str]:
    """The starts and ends of a text that were left where we shortened it, each with its mark of the cut."""
    found: set[str] = set()

    def collect(text: str) -> str:
        for form in forms:
            found.update(_starts(form, text))
            found.update(end[::-1] for end in _starts(form[::-1], text[::-1]))
        return text

    for data in events:
        if CUT.encode() in data:
            with suppress(ValueError, RecursionError):  # a damaged event
                reword(data, collect)
    return found


def in_files(forms: Iterable[str]) -> set[bytes]:
    return {text.encode() for form in forms for text in (form, _escaped(form, False), _escaped(form, True))}


def _starts(form: str, text: str) -> Iterator[str]:
    start = -1
    while (start := text.find(form[:MIN_PIECE_CHARACTERS], start + 1)) >= 0:
        piece = commonprefix([form, text[start : start + len(form)]])  # noqa: RUF071 (these are not paths)
        for mark in (CUT, " " + CUT):
            if piece != form and text.startswith(mark, start + len(piece)):
                yield piece + mark


def _escaped(text: str, ascii_only: bool) -> str:
    return json.dumps(text, ensure_ascii=ascii_only)[1:-1]
