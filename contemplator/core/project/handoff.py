"""What a session leaves for the project's next one: where it stopped, and the user's latest corrections."""

from contemplator.core.ledger.ledger import Ledger
from contemplator.core.ledger.tree import Node
from contemplator.core.project import evidence
from contemplator.core.render.state import open_threads
from contemplator.core.text import cues
from contemplator.core.text.lines import clip, shorten
from contemplator_events.types.project import HandoffRecorded, Quote

MAX_THREADS = 5
MAX_LINE_CHARACTERS = 300
MAX_CORRECTIONS = 10
MAX_CORRECTION_CHARACTERS = 1200


def of(session: str, ledger: Ledger) -> HandoffRecorded:
    branch = ledger.current()
    settings = ledger.settings(branch)
    threads, next_action = open_threads(ledger, branch)
    first = next((node for node in branch.path if _is_request(ledger, node)), None)
    last = next((node for node in reversed(branch.path) if _is_request(ledger, node)), None)
    requests = [node.entry for node in dict.fromkeys((first, last)) if node]
    corrections = [
        Quote(
            id=piece.line.id,
            text=clip(piece.line.memory.text, MAX_CORRECTION_CHARACTERS),
            position=piece.line.position,
            origins=(piece.origin,),
        )
        for piece in evidence.corrections(session, ledger, MAX_CORRECTIONS)
    ]
    return HandoffRecorded(
        session=session,
        at=branch.leaf.entry.at if branch.leaf else 0,
        requests=tuple(_quote(entry.digest_id, entry.text) for entry in requests),
        threads=tuple(_quote(memory.id, memory.text) for memory in threads[:MAX_THREADS]),
        next_action=tuple(_quote(memory.id, memory.text) for memory in next_action[:1]),
        corrections=tuple(corrections),
        unobserved=bool(branch.backlog_tokens and settings.models("observer")),
    )


def _is_request(ledger: Ledger, node: Node) -> bool:
    entry = node.entry
    if entry.role != "user" or entry.author != "user" or cues.is_acknowledgement(entry.text):
        return False
    return ledger.retracted.isdisjoint((entry.digest_id, *ledger.cited_by.get(entry.id, ())))


def _quote(some_id: str, text: str) -> Quote:
    return Quote(id=some_id, text=shorten(text, MAX_LINE_CHARACTERS))
