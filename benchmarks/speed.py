"""The cost of each operation as a session grows, beside what the bare server takes for the same."""

import gc
import json
import random
import statistics
import time
import tracemalloc
from dataclasses import dataclass

import contemplator
from benchmarks import generated
from benchmarks.generated import SIZES, WORDS
from benchmarks.table import Row, print_table
from contemplator.core.ledger.ledger import Ledger, apply
from contemplator.storage.projector import Projector
from contemplator_events.types.work import JobFinished
from tests.support.model_server import ModelServer
from tests.support.processes import Worker
from tests.support.scripts import agents, observe_one_in_five
from tests.support.sessions import Chat

REPEATS = 100


def median(action, repeats=REPEATS):
    """In milliseconds. The action gets the number of its repeat."""
    times = []
    for number in range(repeats):
        start = time.perf_counter()
        action(number)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


def cold(action):
    """The best of three, each with no garbage left from the one before."""
    times = []
    for _ in range(3):
        gc.collect()
        times.append(median(action, 1))
    return min(times)


@dataclass
class Figures:
    append: float = 0
    publish: float = 0
    publish_and_render: float = 0
    search: float = 0
    search_conversation: float = 0
    recall: float = 0
    job: float = 0
    bare_replay: float = 0
    replay: float = 0
    replay_bytes: float = 0
    move: float = 0


def measure(client, size):
    name, rng, figures = f"generated-{size}", random.Random(1), Figures()
    generated.store(client, name, generated.history(size))
    log, redis = client._connection.backend.log, client._connection.backend.store.redis
    gc.collect()

    def bare_replay(_):
        key, start, kept = log.store.key("stream", f"session:{name}"), "-", []
        while rows := redis.xrange(key, start, count=2000):
            kept += [json.loads(fields[b"e"]) for _, fields in rows]
            start = b"(" + rows[-1][0]

    def replay(_):
        with Projector(log, f"session:{name}", Ledger, apply).read() as ledger:
            return ledger, ledger.current()

    figures.bare_replay, figures.replay = cold(bare_replay), cold(replay)
    tracemalloc.start()
    kept = replay(0)
    figures.replay_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    del kept

    session = client.session(name)
    ids = [memory.id for memory in session.memories() if memory.kind == "observation"]
    queries = [generated.words(rng, 2) + f" {rng.choice(WORDS)}" for _ in range(REPEATS)]
    for way in (session.search, session.search_conversation):
        way("builds the index")
    figures.search = median(lambda number: session.search(queries[number]))
    figures.search_conversation = median(lambda number: session.search_conversation(queries[number]))
    figures.recall = median(lambda _: str(session.recall(rng.choice(ids))))

    with session._stream.projector.read() as ledger:
        path, leaf = list(ledger.current().path), ledger.leaf.id

    def move(number):
        session.move(path[-10 - 7 * number].id)
        with session._stream.projector.read() as ledger:
            ledger.current()

    figures.move = median(move, 9)
    session.move(leaf)

    chat = Chat(leaf, "warm")
    for _ in range(2 * REPEATS):
        chat.tool("bash", generated.words(rng, 300)[:1950], command=generated.words(rng, 5))
    turns = [chat.entries[start : start + 2] for start in range(0, len(chat.entries), 2)]
    payloads = ["".join(entry.model_dump_json(exclude_defaults=True) for entry in turn) for turn in turns]
    figures.append = median(lambda number: redis.xadd("bare", {"e": payloads[number]}))
    session.render()
    figures.publish = median(lambda number: session.publish(turns[number]))
    figures.publish_and_render = median(
        lambda number: (session.publish(turns[REPEATS + number]), session.render())
    )
    return figures


def job_time(session, rng):
    """From a job's start to its end, less its model calls, for the observer's jobs on a warm worker."""
    session.wait(600)
    for number in range(15):
        chat = Chat(session.status()["leaf"], f"job{number}-")
        for _ in range(20):
            generated.turn(chat, rng)
        session.publish(chat.entries)
        session.wait(600)
    with session._stream.projector.read() as ledger:
        runs = [run for run in ledger.work.runs.values() if run.started.role == "observer"][-15:]
    assert all(isinstance(run.ended, JobFinished) for run in runs)
    return statistics.median(
        run.ended.at - run.started.at - sum(call.finished.at - call.started.at for call in run.calls)
        for run in runs
    )


def rows():
    models, found = ModelServer(), []
    model = models.add(agents(observer=observe_one_in_five))
    for size in SIZES:
        with generated.durable_redis() as server, contemplator.connect(server.url) as client:
            figures = measure(client, size)
            worker = Worker(server.folder, redis_url=server.url, api_base=models.url)
            try:
                with contemplator.connect(server.url, model=model.name) as working:
                    figures.job = job_time(working.session(f"generated-{size}"), random.Random(2))
            finally:
                worker.kill()
        found.append(figures)
    models.close()
    return list(_rows(*found))


def _rows(small, medium, large):
    def each(name, unit="ms", scale=1):
        return (
            " / ".join(f"{getattr(figures, name) / scale:,.3g}" for figures in (small, medium, large))
            + f" {unit}"
        )

    appends = f"bare append {each('append')}"
    for what, name in (
        ("Publish of a turn, then a render", "publish_and_render"),
        ("Search of memories", "search"),
        ("Search of the conversation", "search_conversation"),
        ("Recall", "recall"),
    ):
        met = getattr(large, name) <= max(2 * getattr(medium, name), 20 * large.append)
        yield Row(what, each(name), appends, "twice the time at 10,000, or 20 appends", met)
    worst = max(figures.publish / figures.append for figures in (small, medium, large))
    yield Row(
        "Publish of a 2 KB turn",
        f"{each('publish')}; at worst {worst:.1f} times",
        appends,
        "4 times",
        worst <= 4,
    )
    yield Row(
        "A worker's time per job, less the model's", each("job"), "", "flat", large.job <= 2 * medium.job
    )
    ratio = large.replay / large.bare_replay
    figure = f"{each('replay', 's', 1000)}; {ratio:.1f} times"
    yield Row(
        "Cold replay",
        figure,
        f"XRANGE and json.loads {each('bare_replay', 's', 1000)}",
        "2.5 times",
        ratio <= 2.5,
    )
    # Both replays slow down once they outgrow the processor's caches, so time is judged beside the bare one.
    linear = large.replay_bytes <= 12 * medium.replay_bytes
    linear = linear and ratio <= 1.2 * medium.replay / medium.bare_replay
    yield Row(
        "Memory after a cold replay", each("replay_bytes", "MB", 1e6), "", "linear, as is the time", linear
    )
    share = large.move / large.replay
    yield Row("A move in the tree", f"{each('move')}; {share:.0%} of a replay", "", "10%", share <= 0.1)


if __name__ == "__main__":
    print_table(rows())
