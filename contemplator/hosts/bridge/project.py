"""The project's side of the bridge: what goes into a prompt, the rules, and the commands."""

from typing import Any

from contemplator import clock
from contemplator.core.project import lookup, promotions
from contemplator.core.project import prompt as context
from contemplator.core.text.clean import clean_json
from contemplator.engine import dreams
from contemplator.hosts.bridge import protocol
from contemplator.hosts.bridge.attachment import Attachment
from contemplator_events.errors import BadInput
from contemplator_events.types.project import DreamingSwitched

MAX_LISTED = 40


def prompt(attached: Attachment, params: protocol.Prompt) -> dict[str, Any]:
    """The system section, if the host asks for it, and the notes that bear on this prompt."""
    settings, project = attached.settings(), attached.project
    if settings.project_memory:
        project._sync()
    if not settings.project_memory or not settings.project_recall:
        return {"off": True}
    answer = {}
    if params.wants_section:
        lately = project._undistilled(attached.session.id) if settings.dreamer_enabled else ()
        words = [piece for _, pieces in lately for piece in pieces if not attached.has_said(piece)]
        with project._projector.read() as ledger:
            answer["section"] = context.section(ledger, words, project._trusted, clock.now())
    with project._projector.read() as ledger:
        notes = context.usable_notes(ledger, project._trusted)
    ranked = lookup.rank(
        [note.record.text for note in notes], params.text, project._embedder, settings.recall_threshold
    )
    answer["relevant"] = context.relevant_block(
        notes[number] for number in ranked[: settings.recall_max_notes]
    )
    return answer


def check_tool(attached: Attachment, params: protocol.Tool) -> dict[str, list[str]]:
    """What the enforced notes have to say about a call that is about to run."""
    verdicts: dict[str, list[str]] = {"warn": [], "block": []}
    arguments = clean_json(params.arguments)
    with attached.project._projector.read() as ledger:
        for note, trigger in promotions.enforced(ledger):
            if (attached.project._trusted or not note.from_file) and promotions.fires(
                trigger, params.name, arguments
            ):
                verdicts[trigger.action].append(
                    context.as_text(f"The user's rule [{note.id}]: {note.record.text}")
                )
    return verdicts


def remember(attached: Attachment, text: str) -> dict[str, Any]:
    _check_on(attached)
    if not text:
        raise BadInput("say what to remember: /remember TEXT")
    return {"text": f"Remembered: {attached.project.remember(text)}"}


def memory(attached: Attachment, text: str) -> dict[str, Any]:
    _check_on(attached)
    project = attached.project
    match text.split():
        case ["approve" | "reject" as verb, promotion_id]:
            project._decide(promotion_id, "applied" if verb == "approve" else "rejected")
            return {"text": "Approved." if verb == "approve" else "Rejected. It will not be raised again."}
        case []:
            notes = project.notes()
            with project._projector.read() as ledger:
                trust = "" if project._trusted else " (not trusted: its files are not used)"
                head = f"{'Project':<14}{project.root}{trust}"
                more = [f"(and {len(notes) - MAX_LISTED} more)"] * (len(notes) > MAX_LISTED)
                return {
                    "text": "\n".join(
                        [head, dreams.overview(ledger), "", *map(str, notes[:MAX_LISTED]), *more]
                    ).rstrip()
                }
    return {"text": "\n".join(map(str, project.search(text))) or "Nothing matches."}


def dream(attached: Attachment, _: str) -> dict[str, Any]:
    _check_on(attached)
    attached.project._sync()
    return {"text": attached.dreaming.by_hand(attached.settings())}


def dream_auto(attached: Attachment, text: str) -> dict[str, Any]:
    _check_on(attached)
    if text not in ("", "on", "off"):
        raise BadInput("write /dream-auto on, or /dream-auto off")
    with attached.project._projector.read() as ledger:
        is_on = text == "on" if text else ledger.automatic
        if is_on != ledger.automatic:
            attached.project._append(DreamingSwitched(on=is_on))
    return {"text": f"Automatic dreaming is {'on' if is_on else 'off'} for this project."}


def _check_on(attached: Attachment) -> None:
    if not attached.settings().project_memory:
        raise BadInput("project memory is turned off by the setting project_memory")
