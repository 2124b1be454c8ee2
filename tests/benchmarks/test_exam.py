import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.exam.__main__ import main
from benchmarks.exam.transcript import as_text, load
from contemplator.core.text.tokens import count
from tests.support.model_server import ModelServer, Reply, call
from tests.support.scripts import agents, in_turn
from tests.support.sessions import pi_custom, pi_facts, pi_file, pi_message

HOST_SUMMARY = "From the host: FACT_000 is 7000."


def write(request):
    number = int(re.search(r"Write exactly (\d+)", request.text)[1])
    facts = re.findall(r"^\[(\w+)\] user: (FACT_\d+) is (\d+)", request.text, re.M)[:number]
    questions = [
        {"question": f"What is {fact}?", "reference": f"Port {port}", "kind": kind, "evidence": [id]}
        for (id, fact, port), kind in zip(facts, ["rule", "state"] * number, strict=False)
    ]
    return call("record_questions", questions=questions)


def answer(request):
    known = dict(re.findall(r"(FACT_\d+) is (\d+)", request.text))
    asked = re.findall(r"^(\d+)\. What is (\w+)\?", request.text, re.M)
    return call(
        "record_answers", answers=[{"number": n, "answer": known.get(f, "Unknown.")} for n, f in asked]
    )


def grade(request):
    items = re.findall(r'number="(\d+)">\n.*\nReference: Port (.*)\nAnswer: (.*)', request.text)
    grades = [{"number": n, "grade": 2 if right == given else 0} for n, right, given in reversed(items)]
    return Reply(f"```json\n{json.dumps({'grades': grades})}\n```")


def role_of(request):
    roles = {"record_questions": "writer", "record_answers": "answerer", "record_grades": "grader"}
    return roles.get(request.tools[0], request.role) if request.tools else "summary"


class Sitting:
    """The command on a made-up session. The host has compacted the first 20 of its 24 facts."""

    def __init__(self, folder, models, capsys):
        self.scripts = {
            "writer": write,
            "answerer": answer,
            "grader": grade,
            "summary": lambda request: Reply("So far: FACT_001 is 7001. FACT_002 is 7002."),
        }
        self.model = models.add(lambda request: self.scripts.get(role_of(request), agents())(request))
        self.folder, self._capsys = folder, capsys
        self.compact(HOST_SUMMARY)

    def compact(self, summary):
        entries = pi_facts(24)
        compaction = {"type": "compaction", "id": "c", "parentId": entries[-1]["id"], "summary": summary}
        pi_file(self.folder / "s.jsonl", [*entries, compaction | {"firstKeptEntryId": entries[40]["id"]}])

    def arguments(self, flags):
        fixed = ["--model", self.model.name, "--cache", str(self.folder / "cache"), "--questions", "4"]
        return [str(self.folder / "s.jsonl"), *fixed, *flags.split()]

    def text(self, flags):
        main(self.arguments(flags))
        return self._capsys.readouterr().out

    def result(self, flags):
        return json.loads(self.text(f"{flags} --json"))

    def requests(self, role=None):
        return [request for request in self.model.requests() if role in (None, role_of(request))]


@pytest.fixture
def exam(tmp_path, models, capsys, monkeypatch):
    monkeypatch.setenv("CONTEMPLATOR_API_BASE", models.url)
    return Sitting(tmp_path, models, capsys)


def test_every_memory_is_examined_blind_and_a_rerun_is_free(exam):
    flags = "--memories ours digest summary host --step-tokens 70 --cap 1500"
    flags += " --setting new_memory_pool_max_tokens=60 --setting old_memory_pool_target_tokens=60"
    flags += " --setting summarizer_retrigger_tokens=10"
    exam.scripts["summarizer"] = lambda request: call(
        "summarize", summaries=[f"FACT_000 is 7000 [{', '.join(request.memories)}]"]
    )
    first = exam.result(flags)
    memories = first["memories"]

    assert (first["entries"], first["cut_at_compaction"]) == (40, True)
    assert not any("FACT_020" in request.text for request in exam.requests())
    assert [memories[name]["score"] for name in ("digest", "summary", "host")] == [100, 50, 25]
    assert memories["host"]["by_kind"] == {"rule": 50, "state": 0}
    passes = "".join(role_of(request)[0] for request in exam.requests() if request.role != "agent")
    assert "oso" in passes
    for role in ("observer", "summarizer"):
        assert memories["ours"][role]["calls"] == len(exam.requests(role))
        assert memories["ours"][role]["input_tokens"] > sum(count(r.text) for r in exam.requests(role))
        assert memories["digest"][role]["calls"] == 0

    asked = "\n".join(f"{one['number']}. {one['question']}" for one in first["questions"])
    for request, memory in zip(exam.requests("answerer"), memories.values(), strict=True):
        assert request.texts[1:] == [
            f"<memory>\n{memory['text']}\n</memory>\n\n<questions>\n{asked}\n</questions>"
        ]
        assert (exam.folder / memory["file"]).read_text() == memory["text"]
    for request in exam.requests("grader"):
        assert not re.search(r"\b(ours|digest|summary|host|memory|Noted)\b|FACT_\d+ is", request.text)

    paid = len(exam.requests())
    again = exam.result(flags)
    assert len(exam.requests()) == paid == sum(first["requests_sent"].values())
    assert again["memories"] == memories


def test_a_failed_observer_stops_the_exam_and_its_replies_are_not_kept(exam):
    exam.scripts["observer"] = lambda request: Reply("I would rather not.")
    with pytest.raises(SystemExit, match="observer failed, so our memory fell back to the digest"):
        exam.text("--memories ours --until memories --setting retry_base_seconds=0.05")
    assert not list((exam.folder / "cache" / "replies").glob("*.json"))


def test_a_changed_memory_pays_only_for_its_own_answers_and_grades(exam):
    exam.text("--memories summary host")
    paid = len(exam.requests())
    exam.compact("FACT_000 is 7000. FACT_001 is 7001. FACT_002 is 7002.")
    text = exam.text("--memories summary host --misses")
    assert [role_of(request) for request in exam.requests()[paid:]] == ["answerer", "grader"]
    assert "| host | 75.0 | 100 | 50 |" in text
    assert re.findall(r"^host, question (\d).*?Evidence: +(\w+)", text, re.M | re.S) == [("4", "00000006")]


@pytest.mark.parametrize(
    ("role", "good", "bad", "cause"),
    [
        ("writer", write, call("record_questions", questions=[]), "0 questions"),
        ("answerer", answer, call("record_answers", answers=[{"number": 1, "answer": "x"}]), "1 answers"),
        ("grader", grade, call("record_grades", grades=[{"number": 1, "grade": 2}] * 4), "each number"),
        ("grader", grade, Reply("All fine."), "not a valid call"),
    ],
)
def test_a_bad_reply_gets_one_correction_and_is_never_cached(exam, role, good, bad, cause):
    exam.scripts[role] = in_turn(bad, bad, bad, good)
    with pytest.raises(SystemExit, match=f"the {role}'s reply cannot be used.*{cause}"):
        exam.text("--memories host")
    assert exam.result("--memories host")["memories"]["host"]["score"] == 25
    assert [len(request.messages) for request in exam.requests(role)] == [2, 4, 2, 4]
    assert not any(exam.result("--memories host")["requests_sent"].values())


def test_a_long_session_is_written_in_parts_that_know_what_came_later(exam):
    result = exam.result("--whole --until questions --window 500")
    first, *_, last = exam.requests()
    assert len({question["question"] for question in result["questions"]}) == 4
    assert "FACT_023" in first.last.partition("<later>")[2]
    assert "<later>" not in last.last
    assert "What is FACT_000?" in last.last.partition("<asked>")[2]


def test_the_name_of_an_exam_makes_a_new_request_and_its_server_does_not(exam):
    other = ModelServer()
    try:
        elsewhere = other.add(write, exam.model.id)
        exam.text(f"--until questions --base writer={other.url}")
        exam.text("--until questions")
        assert (len(elsewhere.requests()), len(exam.requests())) == (1, 0)
        exam.text("--until questions --exam held-out")
        assert len(exam.requests()) == 1
    finally:
        other.close()


def test_runs_that_share_a_cache_ask_once(exam):
    with ThreadPoolExecutor() as pool:
        list(pool.map(main, [exam.arguments("--memories host")] * 3))
    assert [role_of(request) for request in exam.requests()] == ["writer", "answerer", "grader"]


def test_a_summary_over_the_cap_may_shorten_itself_and_is_then_cut(exam):
    exam.scripts["summary"] = lambda request: Reply("word " * 900)
    summary = exam.result("--memories summary --until memories --cap 500")["memories"]["summary"]
    assert (summary["tokens"], summary["summarizer"]["calls"]) == (500, 2)
    assert "the limit is 500" in exam.requests()[-1].last
    assert max(map(len, exam.requests()[-1].text.splitlines())) <= 2000


def test_the_transcript_has_whole_words_clipped_output_and_one_branch(tmp_path):
    entries = [
        pi_message("a", None, "user", "asked " * 5000),
        pi_message("b", "a", "assistant", "abandoned"),
        pi_custom("c", "a", "om.observations", {"text": "stored"}),
        pi_message("d", "c", "toolResult", f"first {'x ' * 9000} last", toolName="bash"),
    ]
    transcript = load(pi_file(tmp_path / "s.jsonl", entries), whole=False)
    assert [entry.id for entry in transcript.entries] == ["a", "d"]
    assert "asked " * 5000 in as_text(transcript.entries)
    assert re.search(r"first .*left out.* last", transcript.entries[1].text, re.S)


def test_a_version_1_file_is_cut_at_the_place_that_its_compaction_names(tmp_path):
    entries = [*pi_facts(3), {"type": "compaction", "summary": HOST_SUMMARY, "firstKeptEntryIndex": 3}]
    transcript = load(pi_file(tmp_path / "s.jsonl", entries, version=1), whole=False)
    assert re.findall(r"FACT_\d+|Understood", as_text(transcript.entries)) == ["FACT_000", "Understood"]
    assert transcript.host_summary == HOST_SUMMARY


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_another_hosts_file_is_examined(exam, data, host):
    def write_one(request):
        [id] = re.findall(r"^\[(\w+)\] user: check.py fails", request.text, re.M)
        question = {"question": "What is untouchable?", "reference": "Port sales.csv", "kind": "rule"}
        return call("record_questions", questions=[question | {"evidence": [id]}])

    def answer_one(request):
        found = re.search(r"Do not edit (sales\.csv)", request.text)
        return call("record_answers", answers=[{"number": 1, "answer": found[1] if found else "Unknown."}])

    [sample] = (data / "hosts" / host / "compaction").glob("*.jsonl")
    (exam.folder / "s.jsonl").write_bytes(sample.read_bytes())
    exam.scripts |= {"writer": write_one, "answerer": answer_one}
    result = exam.result("--questions 1 --memories ours digest summary")
    scores = {name: memory["score"] for name, memory in result["memories"].items()}
    assert scores == {"ours": 100, "digest": 100, "summary": 0}
    assert result["cut_at_compaction"]
