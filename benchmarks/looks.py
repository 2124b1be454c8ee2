"""Whether the contemplator gets to look in time, on real runs that failed their task.

The observer is scripted to write four observations a pass, and the contemplator to stay silent. Each run is
published a turn at a time through real workers, with the default settings. A look at the finish does not count.
"""

import json

import contemplator
from benchmarks.cost import fleet
from benchmarks.table import Row, print_table, without_data
from contemplator.engine import ingest
from contemplator.formats import known
from tests.support.model_server import call
from tests.support.processes import DATA
from tests.support.scripts import agents

RUNS = DATA / "agent-runs" / "failed"


def observe_four(request):
    sources = request.sources
    cited = [sources[(len(sources) - 1) * number // 3] for number in range(4)]
    observations = [
        {"content": f"Part {number}: {text[:120]}", "sourceEntryIds": [id]}
        for number, (id, _, text) in enumerate(cited)
    ]
    return call("record_observations", observations=observations)


def rows():
    if not RUNS.is_dir():
        return [without_data("Looks in time")]
    last_edits = json.loads((RUNS / "last-edits.json").read_text())
    files = sorted(RUNS.glob("*.jsonl"))
    with fleet() as (url, models):
        model = models.add(agents(observer=observe_four))
        with contemplator.connect(url, model=model.name, project_memory=False) as client:
            outcomes = [_play(client, file, last_edits.get(file.stem)) for file in files]
    counts = [sum(column) for column in zip(*outcomes, strict=True)]
    titles = {"a look before the final answer": 0.9, "one that has seen the last source edit": 0.75}
    return [
        Row(
            f"Failed runs with {title}",
            f"{count} of {len(files)}",
            "",
            f"{share:.0%}",
            count >= share * len(files),
        )
        for (title, share), count in zip(titles.items(), counts, strict=True)
    ]


def _play(client, file, last_edit):
    transcript = known.read(file, print)
    session = client._connection.session(transcript.id)
    for _ in ingest.publish_stepwise(client._connection, transcript):
        session.wait_until_idle(60)
    with session.read() as ledger:
        branch = ledger.current()
        looks = [look for anchor, look in branch.opinion.history if anchor is not branch.leaf]
        # A look has seen the entries of the pass that made the last memory that it considered.
        read_to = max((branch.memories[look.through].anchor.depth for look in looks), default=-1)
        return bool(looks), last_edit in ledger.nodes and read_to >= ledger.nodes[last_edit].depth


if __name__ == "__main__":
    print_table(rows())
