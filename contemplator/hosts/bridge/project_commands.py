"""The user's slash commands about the project."""

from typing import Any

from contemplator.engine import dreams
from contemplator.hosts.bridge.attachment import Attachment
from contemplator_events.errors import BadInput
from contemplator_events.types.project import DreamingSwitched

MAX_LISTED = 40


def remember(attached: Attachment, text: str) -> dict[str, Any]:
    _check_on(attached)
    if not text:
        raise BadInput("say what to remember: /remember TEXT")
    return {"text": f"Remembered: {attached.live.project.remember(text)}"}


def memory(attached: Attachment, text: str) -> dict[str, Any]:
    _check_on(attached)
    project = attached.live.project
    match text.split():
        case ["approve" | "reject" as verb, promotion_id]:
            project.decide(promotion_id, "applied" if verb == "approve" else "rejected")
            return {"text": "Approved." if verb == "approve" else "Rejected. It will not be raised again."}
        case []:
            notes = project.notes()
            with project.read() as ledger:
                trust = "" if project.trusted else " (not trusted: its files are not used)"
                head = f"{'Project':<14}{project.root}{trust}"
                more = [f"(and {len(notes) - MAX_LISTED} more)"] if len(notes) > MAX_LISTED else []
                return {
                    "text": "\n".join(
                        [head, dreams.overview(ledger), "", *map(str, notes[:MAX_LISTED]), *more]
                    ).rstrip()
                }
    return {"text": "\n".join(map(str, project.search(text))) or "Nothing matches."}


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
