"""What the project adds to an agent's prompts, and what its guards say about a tool call."""

import os
from dataclasses import dataclass, field

from contemplator import clock
from contemplator.core.project import guards, notes, promotions, prompt
from contemplator.core.project.ledger import ProjectLedger
from contemplator.core.project.notes import Note
from contemplator.core.text.clean import clean_json
from contemplator.engine import handoffs
from contemplator.engine.live import LiveSession
from contemplator_events.types.project import HandoffRecorded
from contemplator_events.types.records import ToolCall


@dataclass(frozen=True)
class Verdict:
    """The texts of the rules that warn of a call, and of those that block it."""

    warn: list[str] = field(default_factory=list)
    block: list[str] = field(default_factory=list)


def recalls_project(live: LiveSession) -> bool:
    settings = live.settings()
    return settings.project_memory and settings.project_recall


def system_section(live: LiveSession) -> str:
    """The project's memory, for the system prompt. Ask once for each session, so that providers can cache it."""
    project, settings, personal = live.project, live.settings(), _personal(live)
    view, recent = project.view(), handoffs.recent(project, live.session.id)
    with project.read() as known:
        said = [quote for left in recent for quote in handoffs.undistilled(known, left)]
        last = next((_standing(known, left) for left in recent if left.requests), None)
    with live.reading(fresh=False) as (ledger, _, _):
        # A fork's own conversation already holds what its parent was told.
        said = [quote for quote in said if not any(origin in ledger.digests for origin in quote.origins)]
        is_news = last and not any(quote.id in ledger.digests for quote in last.requests)
    with project.read() as known:
        ours = {notes.wording(note.record.text) for note in view.notes(known)}
        return prompt.section(
            known,
            view,
            clock.now(),
            personal=[note for note in personal if notes.wording(note.record.text) not in ours],
            corrections=said if settings.dreamer_enabled else (),
            handoff=last if settings.handoff and is_news and not live.dreaming.is_subagent else None,
        )


def relevant_notes(live: LiveSession, text: str) -> str:
    """A block to send with one prompt: the notes that bear on it, and those that the user has just added."""
    settings, project = live.settings(), live.project
    view, personal = project.view(), _personal(live)
    with project.read() as ledger:
        usable = view.notes(ledger)
    related = project.related(usable, text, settings.recall_threshold) if text else []
    return prompt.relevant_block(_untold(live, [*usable, *personal]), related[: settings.recall_max_notes])


def check_call(live: LiveSession, call: ToolCall) -> Verdict:
    """What the guards say about a call that is about to run."""
    verdict, project = Verdict(), live.project
    cleaned = call.model_copy(update={"arguments": clean_json(call.arguments)})
    classified = live.session.writer.classifier.classify(cleaned)
    with live.session.cached() as theirs:
        started_in = os.path.realpath(theirs.opened.cwd) if theirs.opened and theirs.opened.cwd else ""
    root = str(project.root)
    cwd = started_in if f"{started_in}/".startswith(f"{root}/") else root
    # A path counts as it was given, and as it is once its links are followed.
    given = [os.path.expanduser(path.replace("\0", "")) for path in classified.paths]
    real = [os.path.realpath(os.path.join(cwd, path)) for path in given]
    classified = classified.model_copy(update={"paths": (*given, *real)})
    view = project.view()
    with project.read() as ledger:
        for note, trigger in promotions.enforced(ledger):
            is_usable = view.shows(note) and (view.trusted or not note.guard_is_shipped)
            if is_usable and guards.fires(trigger, classified, root, cwd):
                texts = verdict.block if trigger.action == "block" else verdict.warn
                texts.append(prompt.rule(note))
    return verdict


def _personal(live: LiveSession) -> list[Note]:
    """The notes that hold for the user everywhere, the latest first."""
    if not live.settings().global_memory or not (personal := live.project.personal()):
        return []
    with personal.read() as ledger:
        return list(reversed(ledger.active.values()))


def _untold(live: LiveSession, usable: list[Note]) -> list[Note]:
    """The notes that the user has added since the session began, less those that are still in its context."""
    with live.reading(fresh=False) as (ledger, branch, _):
        if not branch.path:
            return []
        began = branch.path[0].entry.at
        added = [note for note in usable if note.record.by in ("user", "file") and note.record.at >= began]
        if not added:
            return []
        kept = (ledger.nodes.get(done.first_kept or done.leaf or "") for done in reversed(ledger.compactions))
        start = next((node.depth for node in kept if node and branch.holds(node)), 0)
        told = "\n".join(node.entry.text for node in branch.path[start:] if node.entry.own)
    latest = sorted(added, key=lambda note: note.record.at, reverse=True)[: prompt.MAX_NOTES]
    return [note for note in latest if f"[{note.id}]" not in told]


def _standing(ledger: ProjectLedger, left: HandoffRecorded) -> HandoffRecorded:
    """A handoff without the requests from which a forgotten note came."""
    requests = tuple(quote for quote in left.requests if handoffs.stands(ledger, quote))
    return left.model_copy(update={"requests": requests})
