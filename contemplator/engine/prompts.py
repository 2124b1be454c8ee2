"""What the project adds to an agent's prompts, and what its rules say about a tool call."""

from dataclasses import dataclass, field

from contemplator import clock
from contemplator.core.project import lookup, promotions, prompt
from contemplator.core.text.clean import clean_json
from contemplator.engine.live import LiveSession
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
    project = live.project
    lately = project.undistilled(live.session.id) if live.settings().dreamer_enabled else ()
    pieces = [piece for _, said in lately for piece in said]
    with live.reading(fresh=False) as (ledger, _, _):
        # A fork's own conversation already holds what its parent was told.
        words = [piece for piece in pieces if piece.origin not in ledger.digests]
    with project.read() as known:
        return prompt.section(known, words, project.trusted, clock.now())


def relevant_notes(live: LiveSession, text: str) -> str:
    """The notes that bear on one prompt, as a block to send with it."""
    settings, project = live.settings(), live.project
    with project.read() as ledger:
        notes = prompt.usable_notes(ledger, project.trusted)
    texts = [note.record.text for note in notes]
    ranked = lookup.rank(texts, text, project.embedder, settings.recall_threshold)
    return prompt.relevant_block(notes[number] for number in ranked[: settings.recall_max_notes])


def check_call(live: LiveSession, call: ToolCall) -> Verdict:
    """What the enforced notes say about a call that is about to run."""
    verdict = Verdict()
    cleaned = call.model_copy(update={"arguments": clean_json(call.arguments)})
    classified = live.session.writer.classifier.classify(cleaned)
    with live.project.read() as ledger:
        for note, trigger in promotions.enforced(ledger):
            if (live.project.trusted or not note.from_file) and promotions.fires(trigger, classified):
                texts = verdict.block if trigger.action == "block" else verdict.warn
                texts.append(prompt.as_text(f"The user's rule [{note.id}]: {note.record.text}"))
    return verdict
