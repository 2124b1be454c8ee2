"""The questions, written from the transcript alone."""

import logging
import math
from collections.abc import Container
from functools import partial
from typing import Literal, get_args

from pydantic import BaseModel, Field

from benchmarks.exam.models import BadReply, Model, message, prompt
from benchmarks.exam.transcript import Entry, as_text, clip, slices
from contemplator.core.text.tokens import count

Kind = Literal["rule", "decision", "finding", "failure", "artifact", "state"]
KINDS = get_args(Kind)
MIN_LATER_CHARACTERS = 200

logger = logging.getLogger("exam")


class Question(BaseModel):
    question: str = Field(min_length=1)
    reference: str = Field(min_length=1)
    kind: Kind
    evidence: list[str] = Field(min_length=1)


class Questions(BaseModel):
    """Hand in the questions."""

    questions: list[Question]


def write_questions(
    entries: list[Entry], number: int, exam: str, window: int, model: Model
) -> list[Question]:
    """Each part of the transcript gets a share of the questions in proportion to its size."""
    parts = _parts(entries, window)
    sizes = [count(as_text(part)) for part in parts]
    ids = {entry.id for entry in entries}
    questions: list[Question] = []
    for place, part in enumerate(parts, 1):
        share = round(number * sum(sizes[:place]) / sum(sizes)) - len(questions)
        if not share:
            continue
        logger.info("  part %d of %d", place, len(parts))
        sections = [f'<transcript part="{place} of {len(parts)}">\n{as_text(part)}\n</transcript>']
        if later := [entry for rest in parts[place:] for entry in rest if entry.is_dialogue]:
            sections.append(f"<later>\n{_fitted(later, window - sizes[place - 1])}\n</later>")
        if questions:
            asked = "\n".join(f"- {one.question}\n  Answer: {one.reference}" for one in questions)
            sections.append(f"<asked>\n{asked}\n</asked>")
        sections.append(f"This exam is named {exam!r}. Write exactly {share} questions.")
        messages = [prompt("writer"), message("user", "\n\n".join(sections))]
        questions += model.fill(
            messages, "record_questions", Questions, partial(_check, share, ids)
        ).questions
    return questions


def _parts(entries: list[Entry], window: int) -> list[list[Entry]]:
    """Parts of about one size, which leave up to half of the window for the dialogue that came later."""
    total = count(as_text(entries))
    if total <= window:
        return [entries]
    dialogue = count(as_text(entry for entry in entries if entry.is_dialogue))
    number = math.ceil(total / (window - min(dialogue, window // 2)))
    return list(slices(entries, math.ceil(total / number), clipped=True))


def _fitted(entries: list[Entry], tokens: int) -> str:
    """Every entry, with the longest clipped as far as it takes."""
    text, characters = as_text(entries), max(len(entry.text) for entry in entries)
    while count(text) > tokens and characters > MIN_LATER_CHARACTERS:
        characters = max(characters * 3 // 4, MIN_LATER_CHARACTERS)
        text = "\n\n".join(clip(entry.text, characters) for entry in entries)
    return text


def _check(number: int, ids: Container[str], reply: Questions) -> None:
    if len(reply.questions) != number:
        raise BadReply(f"it has {len(reply.questions)} questions, and must have {number}")
    if unknown := [name for one in reply.questions for name in one.evidence if name not in ids]:
        raise BadReply(f"its evidence names {', '.join(unknown[:10])}, which no entry has as its id")
