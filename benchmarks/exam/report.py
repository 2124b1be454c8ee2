"""An exam's result as text."""

from collections import Counter

from benchmarks.exam.marking import FULL_GRADE
from benchmarks.exam.models import Json
from benchmarks.exam.questions import KINDS


def overview(result: Json) -> str:
    scope = "up to the host's last compaction" if result["cut_at_compaction"] else "whole"
    lines = [
        f"{result['session']}, {scope}: {result['entries']:,} entries, {result['source_tokens']:,} source tokens.",
        f"Exam {result['exam']!r}, with a cap of {result['cap']:,} tokens. "
        f"The questions and grades are model-labelled, by {result['model']}.",
        "",
    ]
    if result["memories"]:
        lines += [*_table(result), ""]
    if result["questions"]:
        lines.append(f"questions: {result['questions_file']}")
    lines += [f"{name}: {memory['file']}" for name, memory in result["memories"].items()]
    lines.append(f"Requests that the cache did not hold: {sum(result['requests_sent'].values())}")
    return "\n".join(lines)


def misses(result: Json) -> str:
    """Every answer that lost points."""
    return "\n\n".join(
        f"{name}, question {question['number']} ({question['kind']}): {answer['grade']} of {FULL_GRADE}\n"
        f"  Question:  {question['question']}\n"
        f"  Reference: {question['reference']}\n"
        f"  Answer:    {answer['answer']}\n"
        f"  Grader:    {answer['reason']}\n"
        f"  Evidence:  {', '.join(question['evidence'])}"
        for name, memory in result["memories"].items()
        for question, answer in zip(result["questions"], memory["answers"], strict=True)
        if answer["grade"] < FULL_GRADE
    )


def _table(result: Json) -> list[str]:
    asked = Counter(question["kind"] for question in result["questions"])
    rows = []
    for name, memory in result["memories"].items():
        row = {"Memory": name}
        if "score" in memory:
            row["Score"] = f"{memory['score']:.1f}"
            row |= {
                f"{kind} ({asked[kind]})": f"{memory['by_kind'][kind]:.0f}" for kind in KINDS if asked[kind]
            }
        row["Tokens"] = f"{memory['tokens']:,}"
        for role in ("observer", "summarizer"):
            spend = memory[role]
            cost = f"{spend['calls']} ({spend['per_source_token']:.2f})" if spend["calls"] else ""
            row[f"{role.capitalize()} calls (input per source token)"] = cost
        rows.append(row)
    cells = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return [f"| {' | '.join(line)} |" for line in cells]
