"""What a program's entries may not mean to say. They are taken all the same, with a warning."""

import json
from collections.abc import Iterable, Iterator, Mapping

from contemplator.core.intake.entries import Entry, stored_time
from contemplator.core.ledger.tree import Node
from contemplator.core.text.clean import clean
from contemplator.core.text.lines import shorten
from contemplator.core.text.times import stamp, to_milliseconds
from contemplator_events.erasure import REDACTED


def about(entries: Iterable[Entry], known: Mapping[str, Node], has_leaf: bool) -> Iterator[str]:
    """The warnings for one publish. `has_leaf` says whether the session is at an entry."""
    texts: dict[str, str] = {}
    detached, changed = [], []
    for entry in entries:
        if entry.id in known or entry.id in texts:
            first = known[entry.id].entry.text if entry.id in known else texts[entry.id]
            if first != entry.text and REDACTED not in first and first != clean(entry.text):
                changed.append(entry.id)
            continue
        if entry.parent is None and (has_leaf or texts):
            detached.append(entry.id)
        texts[entry.id] = entry.text
        if entry.time and stored_time(entry.time) != to_milliseconds(entry.time):
            yield f"entry {entry.id!r} has a time out of range: it is stored as {stamp(stored_time(entry.time))}"
        if any(_has_infinity(call.arguments) for call in entry.calls):
            yield f"entry {entry.id!r} has an argument that is infinite or NaN: it is stored as text"
    if detached:
        yield (
            f"entries with no parent start a new branch, which hides all before them ({_listed(detached)}): "
            "set `parent` to the id of the entry before"
        )
    if changed:
        yield f"entries that reuse an id with another text were passed over ({_listed(changed)})"


def _has_infinity(arguments: object) -> bool:
    constants: list[str] = []
    try:
        json.loads(json.dumps(arguments, default=str, skipkeys=True), parse_constant=constants.append)
    except (ValueError, RecursionError):
        return False
    return bool(constants)


def _listed(ids: list[str]) -> str:
    return shorten(", ".join(ids), 200)
