"""The marks that may end a note's line, such as `*(pinned)*`, and triggers as people write them."""

import re
from dataclasses import dataclass
from typing import Any

import re2

from contemplator.core.text.clean import clean
from contemplator.core.text.lines import printable, shorten
from contemplator.core.text.patterns import compile_pattern
from contemplator_events.errors import BadInput
from contemplator_events.types.project import Trigger
from contemplator_events.types.records import Basis

MAX_TRIGGER_CHARACTERS = 300
KINDS: dict[str, Any] = {
    "command": "bash_contains",
    "regex": "bash_regex",
    "path": "file_modified",
    "tool": "tool_name",
}
_WORDS = {kind: word for word, kind in KINDS.items()}
_MARK = re.compile(
    r"(?:[*_]{0,2}\((?P<flag>pinned|enforced)\)[*_]{0,2}"
    r"|\*\((?P<basis>tool|agent)\)\*"
    r"|\*\((?P<action>warn|block) (?P<kind>command|regex|path|tool):? "
    r"(?P<quote>[`\"])(?P<value>(?:(?![`\"]\)\*).)+)(?P=quote)\)\*"
    r"|(?P<anchor>\{#[0-9a-f]{1,64}\}))$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Marks:
    """What a line says about its note. With no `basis`, it is a person's word. `anchor` is another tool's id."""

    pinned: bool = False
    enforced: bool = False
    trigger: Trigger | None = None
    basis: Basis | None = None
    anchor: str = ""

    def __str__(self) -> str:
        words = [
            self.basis,
            "pinned" if self.pinned else "",
            "enforced" if self.enforced else "",
            spelled(self.trigger) if self.trigger else "",
        ]
        return " ".join([*(f"*({word})*" for word in words if word), self.anchor]).strip()


def split(line: str) -> tuple[str, Marks]:
    """A line's text, and the marks at its end."""
    text = line.rstrip()
    found: dict[str, Any] = {}
    while text.endswith(("*", "_", ")", "}")) and (
        mark := _MARK.search(text, max(len(text) - 2 * MAX_TRIGGER_CHARACTERS, 0))
    ):
        if mark["flag"]:
            found[mark["flag"].lower()] = True
        elif mark["basis"]:
            found["basis"] = mark["basis"].lower()
        elif mark["anchor"]:
            found["anchor"] = mark["anchor"]
        else:
            action: Any = mark["action"].lower()
            found["trigger"] = Trigger(kind=KINDS[mark["kind"].lower()], value=mark["value"], action=action)
        text = text[: mark.start()].rstrip()
    return text, Marks(**found)


def spelled(trigger: Trigger) -> str:
    """A trigger as it stands in a mark, such as "block command `push -f`"."""
    return f"{trigger.action} {_WORDS[trigger.kind]} `{trigger.value}`"


def trigger_of(warn: str | None, block: str | None) -> Trigger | None:
    """The trigger that a person gave, as "path:dist/*" or the like. With no kind, it is a part of a command."""
    if warn is not None and block is not None:
        raise BadInput("a guard either warns or blocks: give one of the two")
    if (given := warn if block is None else block) is None:
        return None
    word, colon, rest = given.partition(":")
    kind, value = (KINDS[word], rest.lstrip()) if colon and word in KINDS else (KINDS["command"], given)
    trigger = Trigger(kind=kind, value=clean(value), action="warn" if block is None else "block")
    if cause := fault(trigger):
        raise BadInput(f"the trigger {shorten(trigger.value, 60)!r} cannot be used: {cause}")
    return trigger


def fault(trigger: Trigger) -> str:
    """Why a trigger cannot be used, or "" if it can."""
    value = trigger.value
    if not value.strip() or len(value) > MAX_TRIGGER_CHARACTERS:
        return f"it must have 1 to {MAX_TRIGGER_CHARACTERS} characters"
    if printable(value) != value or split(f"*({spelled(trigger)})*")[1].trigger != trigger:
        return "it cannot be written on one line of a topic file"
    if trigger.kind == "bash_regex" and not compiled(value):
        return "it is not a regular expression that RE2 takes"
    return ""


def compiled(pattern: str) -> Any:
    """The compiled pattern, or None if RE2 does not take it."""
    try:
        return compile_pattern(pattern)
    except re2.error:
        return None
