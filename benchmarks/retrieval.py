"""How often `search_conversation` has a question's evidence in its top ten.

With no arguments it measures LoCoMo. For sessions of your own, give pairs of files:

    python -m benchmarks.retrieval SESSION.jsonl QUESTIONS.json [SESSION.jsonl QUESTIONS.json ...]

The questions are a JSON list, as the exam writes it, of objects with a `question` and its `evidence` entry ids.
"""

import json
import re
import sqlite3
import sys
from importlib.util import find_spec
from pathlib import Path

import contemplator
from benchmarks import generated
from benchmarks.table import Row, print_table, without_data
from contemplator.core.ledger.tree import searched_text
from tests.support.processes import DATA
from tests.support.sessions import History

MODEL = "local:Xenova/all-MiniLM-L6-v2"
TOP = 10


def rows():
    if not DATA.is_dir():
        return [without_data("LoCoMo")]
    pairs = [(file, file.with_suffix(".questions.json")) for file in sorted(DATA.glob("locomo/*.jsonl"))]
    return list(measured("LoCoMo", pairs, targets=(0.82, 0.85)))


def measured(name, pairs, targets=(None, None)):
    """A row for keywords and one for embeddings. Each pair is a session's file and its questions' file."""
    baseline = f"plain BM25 {_described(_ranks(pairs, _plain))}"
    ways = (("keywords", None), ("with all-MiniLM-L6-v2", MODEL))
    with generated.durable_redis() as server:
        for (way, model), target in zip(ways, targets, strict=True):
            what = f"Evidence in the top ten, {name}, {way}"
            if model and not find_spec("fastembed"):
                yield Row(what, "not measured: it needs the extra `local-embeddings`")
                continue
            with contemplator.connect(server.url, home=server.folder, embedding_model=model) as client:
                ranks = _ranks(pairs, lambda file, client=client: _ours(client.ingest(file)))
            verdict = (f"{target:.0%}", _share(ranks) >= target) if target else ()
            yield Row(what, _described(ranks), baseline, *verdict)


def _ranks(pairs, searcher):
    """For each question, the place of its first evidence among the hits, or None."""
    ranks = []
    for session, questions in pairs:
        search = searcher(session)
        for asked in json.loads(questions.read_text("utf-8")):
            hits = enumerate(search(asked["question"]), 1)
            ranks.append(next((rank for rank, id in hits if id in asked["evidence"]), None))
    return ranks


def _share(ranks):
    return sum(rank is not None for rank in ranks) / len(ranks)


def _described(ranks):
    reciprocal = sum(1 / rank for rank in ranks if rank) / len(ranks)
    return f"{_share(ranks):.1%} of {len(ranks)}; mean reciprocal rank {reciprocal:.2f}"


def _ours(session):
    return lambda question: [hit.id for hit in session.search_conversation(question, limit=TOP)]


def _plain(file):
    """FTS5's own ranking, over the same texts as ours."""
    db = sqlite3.connect(":memory:")
    db.execute("CREATE VIRTUAL TABLE turns USING fts5(id UNINDEXED, text)")
    path = History.of_file(file).ledger.current().path
    db.executemany("INSERT INTO turns VALUES (?, ?)", ((node.id, searched_text(node.entry)) for node in path))

    def search(question):
        match = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question))
        found = db.execute("SELECT id FROM turns WHERE turns MATCH ? ORDER BY rank LIMIT ?", (match, TOP))
        return [id for (id,) in found]

    return search


if __name__ == "__main__":
    files = list(map(Path, sys.argv[1:]))
    if len(files) % 2 or not all(file.is_file() for file in files):
        sys.exit(__doc__)
    pairs = zip(files[::2], files[1::2], strict=True)
    print_table([row for pair in pairs for row in measured(pair[0].stem, [pair])] if files else rows())
