"""The user's slash commands about the project."""

import re
from typing import Any

from contemplator.core.project.marks import trigger_of
from contemplator.core.render.recall import bare_id
from contemplator.engine import curating
from contemplator.engine.project import ProjectStream
from contemplator.hosts.bridge.attachment import Attachment
from contemplator_events.errors import BadInput
from contemplator_events.ids import MEMORY_ID
from contemplator_events.types.project import DreamingSwitched

MAX_LISTED = 40

_VALUE = re.compile(
    r"""(?:(?P<kind>\w+:)?(?P<quote>["'`])(?P<quoted>.*?)(?P=quote)|(?P<word>[^\s"'`]+))(?:\s+|$)"""
)


def remember(attached: Attachment, text: str) -> dict[str, Any]:
    _check_on(attached)
    options, text = _options(text, "global", "pin", "warn", "block")
    if not text:
        raise BadInput("say what to remember: /remember [--global] [--pin] [--warn|--block TRIGGER] TEXT")
    trigger = trigger_of(options.get("warn"), options.get("block"))
    note = curating.remember(
        attached.live.project, text, None, "pin" in options, trigger=trigger, everywhere="global" in options
    )
    return {"text": f"Remembered{' for every project' if 'global' in options else ''}: {note}"}


def memory(attached: Attachment, text: str) -> dict[str, Any]:
    _check_on(attached)
    return {"text": _memory(attached.live.project, text)}


def _memory(project: ProjectStream, text: str) -> str:
    match text.split(maxsplit=2):
        case ["approve" | "reject" as verb, promotion_id]:
            curating.decide(project, promotion_id, "applied" if verb == "approve" else "rejected")
            return "Approved." if verb == "approve" else "Rejected. It will not be raised again."
        case ["pin" | "unpin" as verb, note_id] if _is_id(note_id):
            return str(curating.pin(project, note_id, verb == "pin"))
        case ["adopt", note_id] if _is_id(note_id):
            return str(curating.adopt(project, note_id))
        case ["unguard", note_id] if _is_id(note_id):
            return str(curating.guard(project, note_id, None))
        case ["guard", note_id, *rest] if _is_id(note_id):
            options, left = _options("".join(rest), "warn", "block")
            if left or not options:
                raise BadInput(
                    'write /memory guard ID --warn TRIGGER, or --block TRIGGER, as in --block "push -f"'
                )
            trigger = trigger_of(options.get("warn"), options.get("block"))
            return str(curating.guard(project, note_id, trigger))
        case []:
            return project.listing(MAX_LISTED)
    return "\n".join(map(str, project.search(text))) or "Nothing matches."


def _is_id(word: str) -> bool:
    return bool(re.fullmatch(MEMORY_ID, bare_id(word)))


def _options(text: str, *names: str) -> tuple[dict[str, str], str]:
    """The options at the start of a text, and the rest of it. A value with a space in it stands in quotes."""
    options = {}
    while (option := re.match(r"--(\w+)(?:\s+|=|$)", text)) and option[1] in names:
        text, options[option[1]] = text[option.end() :], ""
        if option[1] in ("warn", "block"):
            if not (value := _VALUE.match(text)):
                raise BadInput(f"--{option[1]} needs a trigger: one word, or several between quotes")
            text, options[option[1]] = (
                text[value.end() :],
                value["word"] or (value["kind"] or "") + value["quoted"],
            )
    return options, text


def dream(attached: Attachment, _: str) -> dict[str, Any]:
    _check_on(attached)
    attached.live.project.sync_files()
    return {"text": attached.live.dreaming.by_hand(attached.live.settings())}


def dream_auto(attached: Attachment, text: str) -> dict[str, Any]:
    _check_on(attached)
    if text not in ("", "on", "off"):
        raise BadInput("write /dream-auto on, or /dream-auto off")
    with attached.live.project.read() as ledger:
        is_on = text == "on" if text else ledger.automatic
        if is_on != ledger.automatic:
            attached.live.project.append(DreamingSwitched(on=is_on))
    return {"text": f"Automatic dreaming is {'on' if is_on else 'off'} for this project."}


def _check_on(attached: Attachment) -> None:
    if not attached.live.settings().project_memory:
        raise BadInput("project memory is turned off by the setting project_memory")
