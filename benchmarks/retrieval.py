"""LoCoMo: how often `search_conversation` has an evidence turn in its top ten."""

import json
import re
import sqlite3
from importlib.util import find_spec

import contemplator
from benchmarks import generated
from benchmarks.table import Row, print_table, without_data
from tests.support.processes import DATA

MODEL = "local:Xenova/all-MiniLM-L6-v2"


def rows():
    if not DATA.is_dir():
        return [without_data("LoCoMo")]
    files = sorted((DATA / "locomo").glob("*.jsonl"))
    baseline = f"plain BM25 {_share(files, _plain):.1%}"
    found = []
    with generated.durable_redis() as server:
        for what, model, target in (("keywords", None, 0.82), ("with all-MiniLM-L6-v2", MODEL, 0.85)):
            if model and not find_spec("fastembed"):
                found.append(Row(f"LoCoMo, {what}", "not measured: it needs the extra `local-embeddings`"))
                continue
            with contemplator.connect(server.url, home=server.folder, embedding_model=model) as client:
                share = _share(files, lambda file, client=client: _ours(client.ingest(file)))
            found.append(
                Row(
                    f"LoCoMo evidence in the top ten, {what}",
                    f"{share:.1%}",
                    baseline,
                    f"{target:.0%}",
                    share >= target,
                )
            )
    return found


def _share(files, searcher):
    hits = []
    for file in files:
        search = searcher(file)
        questions = json.loads(file.with_suffix(".questions.json").read_text())
        hits += [not set(asked["evidence"]).isdisjoint(search(asked["question"])) for asked in questions]
    return sum(hits) / len(hits)


def _ours(session):
    return lambda question: [hit.id for hit in session.search_conversation(question, limit=10)]


def _plain(file):
    db = sqlite3.connect(":memory:")
    db.execute("CREATE VIRTUAL TABLE turns USING fts5(id UNINDEXED, text)")
    entries = map(json.loads, file.read_text().splitlines()[1:])
    db.executemany(
        "INSERT INTO turns VALUES (?, ?)", ((e["id"], e["message"]["content"][0]["text"]) for e in entries)
    )

    def search(question):
        match = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question))
        return [
            id
            for (id,) in db.execute(
                "SELECT id FROM turns WHERE turns MATCH ? ORDER BY rank LIMIT 10", (match,)
            )
        ]

    return search


if __name__ == "__main__":
    print_table(rows())
