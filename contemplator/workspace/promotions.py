"""`promotions.md`: a `### id` block for each promotion. People decide by changing its status.

It is one person's file, and git ignores it.
"""

import re
from collections.abc import Iterator

from contemplator.core.project.ledger import ProjectLedger
from contemplator.core.project.notes import wording
from contemplator.core.project.promotions import THRESHOLDS, Promotion, all_promotions
from contemplator.core.project.view import View
from contemplator.core.text.times import stamp
from contemplator.workspace.folder import File
from contemplator_events.types.project import PromotionDecided, Status
from contemplator_events.types.records import Event

NAME = "memory/promotions.md"
INTRODUCTION = "# Promotions\n\nTo decide on one, change its status to `applied` or `rejected`.\n"
TRACKED = (
    f".pi/{NAME} is not used while git tracks it, since a decision is each person's own: `git rm --cached` it"
)
STATUSES: dict[str, Status] = {
    "proposed": "proposed",
    "applied": "applied",
    "approved": "applied",
    "rejected": "rejected",
}

_FIELD = re.compile(r"^[ \t]*[-*+][ \t]*(\w+)[ \t]*:[ \t]*(.*)$", re.MULTILINE)


def edits(ledger: ProjectLedger, file: File, problems: list[str]) -> Iterator[Event]:
    written = {mark[:12]: mark[12:] for mark in file.stamp}
    ours = {promotion.id: promotion for promotion in _listed(ledger)}
    for block_id, block in _blocks(file.text)[1].items():
        fields = {name.lower(): value.strip() for name, value in _FIELD.findall(block)}
        status = STATUSES.get(fields.get("status", "").lower())
        if not status:
            problems.append(
                f".pi/{NAME}: {block_id[:40]} is kept but not used: its status is not one of {', '.join(STATUSES)}"
            )
        elif promotion := ours.get(block_id):
            if status[0] != written.get(block_id, "p") and status != promotion.status:
                yield promotion.decision(status)
        elif status == "rejected" and (note := ledger.active.get(wording(fields.get("text", "")))):
            # Another tool's rejection holds. Its approvals do not, since it gave itself those.
            for destination in THRESHOLDS:
                if (
                    destination == fields.get("destination")
                    and (note.id, destination) not in ledger.decisions
                ):
                    yield PromotionDecided(note=note.id, destination=destination, status=status)


def rewritten(ledger: ProjectLedger, file: File, shipped: frozenset[str]) -> tuple[str, list[str]] | None:
    introduction, blocks = _blocks(file.text)
    promotions = [item for item in _listed(ledger) if View(shipped=shipped).shows(item.note)]
    current = {promotion.id for promotion in promotions}
    ever = {mark[:12] for mark in file.stamp}
    blocks = {
        block_id: block for block_id, block in blocks.items() if block_id in current or block_id not in ever
    }
    for promotion in promotions:
        blocks[promotion.id] = _updated(promotion, blocks.get(promotion.id, ""))
    if not promotions and not file.stamp:
        return None
    text = "\n\n".join(part.strip() for part in (introduction.strip() or INTRODUCTION, *blocks.values()))
    return text, [promotion.id + promotion.status[0] for promotion in promotions]


def _listed(ledger: ProjectLedger) -> list[Promotion]:
    """What is kept for the user everywhere is never written into a project's folder."""
    return [promotion for promotion in all_promotions(ledger) if promotion.destination != "global"]


def _updated(promotion: Promotion, block: str) -> str:
    """A block that is there keeps all but its status and its count, and a status that we cannot read."""
    record = promotion.note.record
    fields = {
        "destination": promotion.destination,
        "status": promotion.status,
        "category": record.category,
        "text": record.text,
        "reason": promotion.reason,
        "created": stamp(promotion.note.reinforced_at)[:10],
        "evidence_count": str(promotion.note.count),
    }

    def refreshed(match: re.Match[str]) -> str:
        name = match[1].lower()
        is_ours = name == "evidence_count" or (name == "status" and match[2].strip().lower() in STATUSES)
        return f"- {name}: {fields[name]}" if is_ours else match[0]

    fresh = "\n".join([f"### {promotion.id}", *(f"- {name}: {value}" for name, value in fields.items())])
    return _FIELD.sub(refreshed, block) if block else fresh


def _blocks(text: str) -> tuple[str, dict[str, str]]:
    introduction, *parts = re.split(r"^(?=### )", text, flags=re.MULTILINE)
    blocks: dict[str, str] = {}
    for part in parts:
        block_id = part.partition("\n")[0][4:].strip()
        blocks[block_id] = blocks.get(block_id, "") + part
    return introduction, blocks
