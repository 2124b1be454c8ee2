"""`/om:settings`: the words that change a setting on the current branch, and the menu of them."""

import re
from typing import Any, get_args

from contemplator import clock, config
from contemplator.core.settings import SessionSettings
from contemplator.hosts.bridge.attachment import Attachment
from contemplator_events.errors import BadInput
from contemplator_events.types.results import SettingsChanged

SHORT_NAMES = {
    "contemplator": "contemplator_enabled",
    "summarizer": "summarizer_enabled",
    "reviewer": "reviewer_enabled",
    "messages": "show_contemplator_messages",
    "notifications": "show_worker_notifications",
    "compaction": "compaction_observer_enabled",
}
NOT_BY_COMMAND = {"agent_window", "relay", "reminders", "tool_kinds", "tool_names"}


def command(attached: Attachment, text: str) -> dict[str, Any]:
    """With no words, the menu. Otherwise `on`, `off`, or pairs of a name and a value."""
    if changes := _changes(text):
        with attached.live.reading() as (_, branch, _):
            anchor = branch.leaf.id if branch.leaf else None
        attached.live.publish(SettingsChanged(anchor=anchor, at=clock.now(), values=changes))
    with attached.live.reading() as (_, branch, settings):
        rows = [_row(settings, name, name in branch.overrides) for name in _changeable()]
    if not changes:
        return {"menu": rows, "text": "\n".join(row["label"] for row in rows)}
    return {"text": "\n".join(row["label"] for row in rows if row["name"] in changes)}


def _changeable() -> list[str]:
    names = [name for name in SessionSettings.model_fields if name not in NOT_BY_COMMAND]
    return sorted(names, key=lambda name: name not in SHORT_NAMES.values())


def _changes(text: str) -> dict[str, Any]:
    words = re.sub(r"\s*=\s*", " ", text).split()
    words = ["contemplator", *words] if words in (["on"], ["off"]) else words
    if len(words) % 2:
        raise BadInput(
            f"{words[-1]!r} has no value: write NAME VALUE, such as `messages off` or `observe_after_tokens 5k`"
        )
    changes: dict[str, Any] = {}
    for written, value in zip(words[::2], words[1::2], strict=True):
        name = SHORT_NAMES.get(written) or config.setting_name(written)
        problems: list[config.Problem] = []
        if name in NOT_BY_COMMAND:
            raise BadInput(f"{name} cannot be set by a command")
        if value == "default" and name in SessionSettings.model_fields:
            changes[name] = None
        else:
            changes |= config.check(
                {name: config.json_or_text(value)}, "/om:settings", problems, SessionSettings
            )
        if problems:
            raise BadInput(problems[0].text)
    return changes


def _row(settings: SessionSettings, name: str, overridden: bool) -> dict[str, Any]:
    value = getattr(settings, name)
    choices = [
        choice
        for choice in get_args(SessionSettings.model_fields[name].annotation)
        if isinstance(choice, str)
    ]
    if isinstance(value, bool):
        shown, choices = "on" if value else "off", ["on", "off"]
    elif isinstance(value, tuple):
        shown = ",".join(map(str, value)) or "none"
    else:
        shown = "default" if value is None else str(value)
    return {
        "name": name,
        "label": f"{name}: {shown}{' (this branch)' if overridden else ''}",
        "choices": choices,
    }
