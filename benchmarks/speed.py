"""The cost of each operation as a session grows, beside what the bare server takes for the same.

The text is real, every time is a median, and each size is judged against the one before it.
"""

import gc
import itertools
import json
import random
import statistics
import sys
import time
import tracemalloc
from dataclasses import dataclass

import contemplator
from benchmarks import generated, repeated
from benchmarks.generated import SIZES
from benchmarks.processes import await_builder
from benchmarks.table import Row, print_table, without_data
from contemplator.core.ledger.ledger import Ledger, apply
from contemplator.core.search import terms
from contemplator.storage.projector import Projector, without_collection
from contemplator_events.types.work import JobFinished
from tests.support.model_server import ModelServer
from tests.support.processes import DATA, Worker, until
from tests.support.scripts import agents, observe_one_in_five
from tests.support.sessions import Chat

REPEATS = 60
REPLAYS = 3
TURN_CHARACTERS = 1950


def median(action, repeats=REPEATS, clock=time.perf_counter):
    """In milliseconds. The action gets the number of its repeat."""
    times = []
    for number in range(repeats):
        start = clock()
        action(number)
        times.append(clock() - start)
    return statistics.median(times) * 1000


def processor(action, repeats=REPEATS):
    """Like `median`, in this process's processor time, which other work on the machine disturbs less."""
    return median(action, repeats, time.process_time)


def cold(action):
    """Each replay starts with no garbage, and runs with the cycle collector off as ours does."""
    times = []
    for _ in range(REPLAYS):
        gc.collect()
        with without_collection():
            times.append(processor(action, 1))
    return statistics.median(times)


@dataclass
class Figures:
    append: float = 0
    publish: float = 0
    publish_and_render: float = 0
    publish_and_render_talk: float = 0
    search: float = 0
    search_conversation: float = 0
    recall: float = 0
    job: float = 0
    bare_replay: float = 0
    replay: float = 0
    replay_bytes: float = 0
    move: float = 0


def texts(role, least=1):
    return [
        entry.text for entry, _ in repeated.originals() if entry.role == role and len(entry.text) >= least
    ]


def tool_turns(leaf, prefix, count):
    chat = Chat(leaf, prefix)
    for number, text in enumerate(itertools.islice(itertools.cycle(texts("tool", TURN_CHARACTERS)), count)):
        chat.tool("bash", text[:TURN_CHARACTERS], command=f"make step-{prefix}{number}")
    return [chat.entries[start : start + 2] for start in range(0, len(chat.entries), 2)]


def opened(client, folder, name):
    """A session as a long-running host has it: started from its projection, if it is long enough for one."""
    with client._connection.session(name).read():
        pass
    await_builder(folder)
    return contemplator.connect(client._connection.settings.redis_url, home=folder / "home")


def measure_replay(figures, log, name):
    def bare_replay(_):
        key, start, kept = log.store.key("stream", f"session:{name}"), "-", []
        while rows := log.store.redis.xrange(key, start, count=2000):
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


def measure_warm(figures, client, name):
    session, rng = client.session(name), random.Random(1)
    ids = [memory.id for memory in session.memories() if memory.kind == "observation"]
    asked = [words for text in texts("user") if len(words := terms.keywords(text)) >= 3]
    queries = [" ".join(rng.sample(rng.choice(asked), 3)) for _ in range(REPEATS)]
    for way in (session.search, session.search_conversation):
        way("builds the index")
    figures.search = processor(lambda number: session.search(queries[number]))
    figures.search_conversation = processor(lambda number: session.search_conversation(queries[number]))
    figures.recall = processor(lambda _: str(session.recall(rng.choice(ids))))

    turns = tool_turns(session.status()["leaf"], "warm", 2 * REPEATS)
    payloads = ["".join(entry.model_dump_json(exclude_defaults=True) for entry in turn) for turn in turns]
    redis = client._connection.backend.store.redis
    figures.append = median(lambda number: redis.xadd("bare", {"e": payloads[number]}))
    session.render()
    figures.publish = median(lambda number: session.publish(turns[number]))
    figures.publish_and_render = processor(
        lambda number: (session.publish(turns[REPEATS + number]), session.render())
    )

    with session._stream.read() as ledger:
        path = ledger.current().path

    def move(number):
        session.move(path[-10 - 7 * number].id)
        with session._stream.read() as ledger:
            ledger.current()

    figures.move = processor(move, 9)
    session.move(path[-1].id)


def talk_time(client, folder, size):
    """Publishing and rendering over the cap, with no model, where every second entry is the user's."""
    repeated.store(client._connection.log, "talk", size, observed=False, real=repeated.talk())
    with opened(client, folder, "talk") as host:
        session = host.session("talk")
        chat = Chat(session.status()["leaf"], "warm")
        for asked, answer in zip(texts("user")[:REPEATS], texts("assistant"), strict=False):
            chat.user(asked).agent(answer)
        session.render()
        return processor(
            lambda turn: (session.publish(chat.entries[2 * turn : 2 * turn + 2]), session.render())
        )


def job_time(session):
    """From a job's start to its end, less its model calls, for the observer's jobs on a warm worker."""
    session.wait(600)
    for number in range(15):
        turns = tool_turns(session.status()["leaf"], f"job{number}-", 10)
        session.publish([entry for turn in turns for entry in turn])
        session.wait(600)
    with session._stream.read() as ledger:
        runs = [run for run in ledger.work.runs.values() if run.started.role == "observer"][-15:]
    assert all(isinstance(run.ended, JobFinished) for run in runs)
    return statistics.median(
        run.ended.at - run.started.at - sum(call.finished.at - call.started.at for call in run.calls)
        for run in runs
    )


def measure(size, models):
    figures, model = Figures(), models.add(agents(observer=observe_one_in_five))
    with generated.durable_redis() as server:
        home = server.folder / "home"
        with contemplator.connect(server.url, home=home) as client:
            repeated.store(client._connection.log, "long", size)
            measure_replay(figures, client._connection.log, "long")
            with opened(client, server.folder, "long") as host:
                measure_warm(figures, host, "long")
            figures.publish_and_render_talk = talk_time(client, server.folder, size)
        worker = Worker(server.folder, redis_url=server.url, api_base=models.url)
        try:
            with contemplator.connect(server.url, home=home, model=model.name) as working:
                until(working._connection.backend.schedule.workers, 600, "the worker")
                figures.job = job_time(working.session("long"))
        finally:
            worker.kill()
        await_builder(server.folder)
    return figures


def rows(sizes=SIZES):
    if not DATA.is_dir():
        return [without_data("Speed")]
    models = ModelServer()
    try:
        return list(judged([measure(size, models) for size in sizes]))
    finally:
        models.close()


def judged(found):
    def each(name, unit="ms", scale=1):
        return " / ".join(f"{getattr(figures, name) / scale:,.3g}" for figures in found) + f" {unit}"

    def growth(name):
        return [getattr(large, name) / getattr(small, name) for small, large in itertools.pairwise(found)]

    def ratios(name, baseline):
        return [getattr(figures, name) / getattr(figures, baseline) for figures in found]

    def times(values):
        return " / ".join(f"{value:.2g}" for value in values) + " times"

    for what, name in (
        ("Publish of a turn, then a render", "publish_and_render"),
        ("The same over the cap, with no model and every second entry the user's", "publish_and_render_talk"),
        ("Search of memories", "search"),
        ("Search of the conversation", "search_conversation"),
        ("Recall", "recall"),
        ("A worker's wall time per job, less the model's", "job"),
    ):
        figure = f"{each(name)}; it grows {times(growth(name))}"
        yield Row(what, figure, "", "twice the size before", max(growth(name)) <= 2)
    over = ratios("publish", "append")
    figure, appends = f"{each('publish')}; {times(over)}", f"bare append {each('append')}"
    yield Row("Publish of a 2 KB turn, wall time", figure, appends, "4 times", max(over) <= 4)
    over, bare = ratios("replay", "bare_replay"), f"XRANGE and json.loads {each('bare_replay', 's', 1000)}"
    yield Row(
        "A fold from zero", f"{each('replay', 's', 1000)}; {times(over)}", bare, "2.5 times", max(over) <= 2.5
    )
    grown = growth("replay")
    yield Row("Its growth in time", times(grown), times(growth("bare_replay")), "15 times", max(grown) <= 15)
    is_linear = max(growth("replay_bytes")) <= 12
    yield Row("Memory after a fold from zero", each("replay_bytes", "MB", 1e6), "", "12 times", is_linear)
    shares = ratios("move", "replay")
    figure = f"{each('move')}; {' / '.join(f'{share:.0%}' for share in shares)} of a fold"
    yield Row("A move in the tree, after the first", figure, "", "10%", max(shares) <= 0.1)


if __name__ == "__main__":
    print_table(rows(list(map(int, sys.argv[1:])) or SIZES))
