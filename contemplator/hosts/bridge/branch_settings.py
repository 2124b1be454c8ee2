"""`/om:settings`: the words that change a setting on the current branch, and the menu of them."""

import re
from collections.abc import Sequence
from typing import Any, get_args

from contemplator import clock, config
from contemplator.core.settings import HostModel, SessionSettings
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
NOT_BY_COMMAND |= {
    "enabled",
    "store_unsaved_sessions",
    "capture_unsaved_sessions",
}  # read as a session starts
LITELLM_PREFIX = "litellm:"


def command(attached: Attachment, text: str, host_models: Sequence[str] = ()) -> dict[str, Any]:
    """With no words, the menu. Otherwise `on`, `off`, or pairs of a name and a value."""
    if changes := _changes(text, host_models):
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


def _changes(text: str, host_models: Sequence[str]) -> dict[str, Any]:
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
        if name == "enabled":
            raise BadInput("use /om:off or /om:on for that")
        if name in NOT_BY_COMMAND:
            raise BadInput(f"{name} cannot be set by a command")
        if value == "default" and name in SessionSettings.model_fields:
            changes[name] = None
        else:
            if name.endswith(("model", "_models")) and config.json_or_text(value) == value:
                value = ",".join(_model(part, host_models) for part in value.split(","))
            changes |= config.check(
                {name: config.json_or_text(value)}, "/om:settings", problems, SessionSettings
            )
        if problems:
            raise BadInput(problems[0].text)
    return changes


def _model(written: str, host_models: Sequence[str]) -> str:
    """A name that the host knows, with or without its provider, means the host's model and not litellm's."""
    if written.startswith(LITELLM_PREFIX):
        return written.removeprefix(LITELLM_PREFIX)
    name = written.removeprefix("pi:")
    namesakes = [known for known in host_models if known.partition("/")[2] == name]
    for spelling in (name, *namesakes) if len(namesakes) == 1 else (name,):
        model = SessionSettings.model_validate({"model": f"pi:{spelling}"}).model
        if isinstance(model, HostModel) and f"{model.provider}/{model.id}" in host_models:
            return f"pi:{spelling}"
    if host_models and written.startswith("pi:"):
        raise BadInput(f"Pi has no model {name[:100]!r} that it is logged in for: /model lists them")
    return written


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
