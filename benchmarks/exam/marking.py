"""Answers from one memory alone, their blind grades, and the scores."""

from collections.abc import Sequence
from statistics import fmean

from pydantic import BaseModel, Field

from benchmarks.exam.models import BadReply, Model, message, prompt
from benchmarks.exam.questions import KINDS, Question

FULL_GRADE = 2


class Answer(BaseModel):
    number: int
    answer: str


class Answers(BaseModel):
    """Hand in one answer for each question."""

    answers: list[Answer]


class Grade(BaseModel):
    number: int
    reason: str = ""
    grade: int = Field(ge=0, le=FULL_GRADE)


class Grades(BaseModel):
    """Hand in one grade for each answer."""

    grades: list[Grade]


def answer(memory: str, questions: list[Question], model: Model) -> list[str]:
    asked = "\n".join(f"{number}. {one.question}" for number, one in enumerate(questions, 1))
    text = f"<memory>\n{memory}\n</memory>\n\n<questions>\n{asked}\n</questions>"
    reply = model.fill(
        [prompt("answerer"), message("user", text)],
        "record_answers",
        Answers,
        lambda reply: _check_numbers(reply.answers, len(questions), "answers"),
    )
    return [one.answer for one in sorted(reply.answers, key=lambda one: one.number)]


def grade(questions: list[Question], answers: list[str], model: Model) -> list[Grade]:
    """The grader is not told which memory the answers came from, and sees no other set."""
    text = "\n\n".join(
        f'<item number="{number}">\nQuestion: {one.question}\nReference: {one.reference}\nAnswer: {given}\n</item>'
        for number, (one, given) in enumerate(zip(questions, answers, strict=True), 1)
    )
    reply = model.fill(
        [prompt("grader"), message("user", text)],
        "record_grades",
        Grades,
        lambda reply: _check_numbers(reply.grades, len(questions), "grades"),
    )
    return sorted(reply.grades, key=lambda one: one.number)


def score(grades: list[Grade]) -> float:
    """Out of 100."""
    return round(100 * fmean(one.grade for one in grades) / FULL_GRADE, 2)


def scores_by_kind(questions: list[Question], grades: list[Grade]) -> dict[str, float]:
    groups = {kind: [one for one in grades if questions[one.number - 1].kind == kind] for kind in KINDS}
    return {kind: score(group) for kind, group in groups.items() if group}


def _check_numbers(given: Sequence[Answer | Grade], wanted: int, what: str) -> None:
    if sorted(one.number for one in given) != list(range(1, wanted + 1)):
        raise BadReply(f"it has {len(given)} {what}, and must have one for each number from 1 to {wanted}")
