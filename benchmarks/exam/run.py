"""The exam's steps in order. The result is the data that `--json` prints."""

import json
import logging
import os
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from benchmarks.exam import marking, product
from benchmarks.exam.cache import Cache
from benchmarks.exam.memory import Memory, within_cap
from benchmarks.exam.models import ROLES, Json, Model
from benchmarks.exam.questions import Question, write_questions
from benchmarks.exam.summary import running_summary
from benchmarks.exam.transcript import Transcript, load
from contemplator import BadInput
from contemplator.core.text.tokens import count

MEMORIES = ("ours", "digest", "summary", "host")

logger = logging.getLogger("exam")


class Exam:
    """One run, with the command's options."""

    def __init__(self, options: Namespace) -> None:
        self._options = options
        self._transcript = load(options.session, options.whole)
        self._names = _chosen(options.memories, self._transcript)
        self._cache = Cache(options.cache)
        self._models = {role: _model(role, options, self._cache) for role in ROLES}

    def run(self) -> Json:
        options = self._options
        result = {
            "session": str(options.session),
            "model": options.model,
            "exam": options.exam,
            "cap": options.cap,
            "entries": len(self._transcript.entries),
            "source_tokens": self._transcript.source_tokens,
            "cut_at_compaction": self._transcript.host_summary is not None,
            "questions": [],
            "memories": {},
        }
        questions: list[Question] = []
        if options.until != "memories":  # which do not depend on the questions
            logger.info("writing the questions")
            questions = write_questions(
                self._transcript.entries,
                options.questions,
                options.exam,
                options.window,
                self._models["writer"],
            )
            result["questions"] = [{"number": n, **one.model_dump()} for n, one in enumerate(questions, 1)]
            text = json.dumps(result["questions"], indent=2, ensure_ascii=False)
            result["questions_file"] = str(self._save("questions", ".json", text))
        if options.until != "questions":
            result["memories"] = {name: self._describe(name) for name in self._names}
        if options.until in ("answers", "grades"):
            for name, memory in result["memories"].items():
                memory |= self._mark(name, memory["text"], questions)
        return result | {"requests_sent": {role: model.sent for role, model in self._models.items()}}

    def _make(self, name: str) -> Memory:
        options, transcript = self._options, self._transcript
        settings = dict(options.setting) | {"memory_max_tokens": options.cap}
        if name == "ours":
            return product.with_model(transcript, options.step_tokens, settings, self._models["memory"])
        if name == "digest":
            return product.with_no_model(transcript, options.step_tokens, settings)
        if name == "summary":
            return running_summary(
                transcript, options.summary_step_tokens, options.cap, self._models["summary"]
            )
        return Memory(transcript.host_summary or "")

    def _describe(self, name: str) -> Json:
        logger.info("making the memory %s", name)
        memory = self._make(name)
        text = within_cap(memory.text, self._options.cap)
        source = max(self._transcript.source_tokens, 1)
        spends = {
            role: asdict(spend) | {"per_source_token": round(spend.input_tokens / source, 3)}
            for role, spend in (("observer", memory.observer), ("summarizer", memory.summarizer))
        }
        return {"file": str(self._save(name, ".md", text)), "tokens": count(text), **spends, "text": text}

    def _mark(self, name: str, memory: str, questions: list[Question]) -> Json:
        logger.info("answering from the memory %s", name)
        answers = marking.answer(memory, questions, self._models["answerer"])
        rows = [{"number": number, "answer": text} for number, text in enumerate(answers, 1)]
        if self._options.until == "answers":
            return {"answers": rows}
        logger.info("grading")
        grades = marking.grade(questions, answers, self._models["grader"])
        return {
            "score": marking.score(grades),
            "by_kind": marking.scores_by_kind(questions, grades),
            "answers": [row | grade.model_dump() for row, grade in zip(rows, grades, strict=True)],
        }

    def _save(self, name: str, suffix: str, text: str) -> Path:
        path = self._cache.save(name, suffix, text)
        logger.info("  wrote %s", path)
        return path


def _chosen(names: list[str] | None, transcript: Transcript) -> list[str]:
    if not names:
        return ["ours", "digest", "summary" if transcript.host_summary is None else "host"]
    if "host" in names and transcript.host_summary is None:
        raise BadInput("the memory `host` needs a file that the host has compacted, and no --whole")
    return list(dict.fromkeys(names))


def _model(role: str, options: Namespace, cache: Cache) -> Model:
    """CONTEMPLATOR_API_KEY belongs to the usual server, and is sent to no other."""
    usual = os.environ.get("CONTEMPLATOR_API_BASE") or None
    base = dict(options.base).get(role, usual)
    key = os.environ.get("CONTEMPLATOR_API_KEY") if base == usual else None
    return Model(role, options.model, base, key, options.timeout, cache)
