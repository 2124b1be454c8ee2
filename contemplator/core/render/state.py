"""How things stand on a branch: the request that is being worked on, and the open threads."""

from itertools import islice

from contemplator.core.ledger.branch import Branch, Result
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.ledger.tree import Node
from contemplator.core.text import cues
from contemplator_events.types import results as ev
from contemplator_events.types.records import MemoryRecord


def open_threads(ledger: Ledger, branch: Branch) -> tuple[list[MemoryRecord], list[MemoryRecord]]:
    """The open threads and the likely next action, as the observer last wrote them."""

    def standing(result: Result | None, name: str) -> list[MemoryRecord]:
        records = (
            getattr(result.event, name)
            if result and isinstance(result.event, ev.ObservationsRecorded)
            else ()
        )
        names = ((record, (record.id, *record.cites)) for record in records)
        return [
            record
            for record, ids in names
            if ledger.retracted.isdisjoint(ids) and branch.withdrawn.isdisjoint(ids)
        ]

    return standing(branch.threads, "threads"), standing(branch.next_action, "next_action")


def standing_request(branch: Branch) -> Node | None:
    """The latest request, unless the agent has answered it. An "ok" or a "go on" stands for the one before it."""
    last = last_said(branch)
    if not last or last.is_answer:
        return None
    is_worked_on = not last.is_request
    for node in islice(last.requests(), 50):
        entry = branch.as_edited(node).entry
        if entry.own or node.entry.role == "tool":
            continue  # it was removed, or answers a question about the request
        if not cues.is_acknowledgement(entry.text):
            return node
        answer = node.parent if node.parent and node.parent.is_answer else None
        if (
            answer
            and not is_worked_on
            and not (cues.asks(answer.entry.text) or answer.entry.text.count("\n") >= 3)
        ):
            return None
        if answer and node.request and node.request.entry.text.rstrip().endswith("?"):
            return None  # a question that has had its answer
    return None


def last_said(branch: Branch) -> Node | None:
    """The last entry of the user, the agent or a tool."""
    recent = islice(branch.leaf.lineage(), 50) if branch.leaf else ()
    return next((node for node in recent if node.entry.role != "context"), None)
