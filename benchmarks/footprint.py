"""What running it costs: a command's start, Redis memory, the idle runtime, and a worker under load."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import contemplator
from benchmarks import generated
from benchmarks.speed import median
from benchmarks.table import Row, print_table, without_data
from contemplator import clock
from contemplator.core.ledger.tree import whole_text
from contemplator.runtime import embedded
from contemplator.runtime.home import Home
from contemplator_events.types.work import JobFinished
from tests.support.model_server import ModelServer
from tests.support.processes import DATA, Worker, environment
from tests.support.scripts import agents, observe_one_in_five
from tests.support.sessions import Chat

LIVE_SESSIONS = 200
THREADS = 32
IDLE_SECONDS = 20


def rows():
    models = ModelServer()
    try:
        return [
            *(_embedded(models) if DATA.is_dir() else [without_data("Start, memory and idle")]),
            _load(models),
        ]
    finally:
        models.close()


def _embedded(models):
    model = models.add(agents(observer=observe_one_in_five))
    with tempfile.TemporaryDirectory() as folder:
        home, env = Home(Path(folder) / "home"), environment(Path(folder))
        try:
            with contemplator.connect(home=home.path, model=model.name, api_base=models.url) as client:
                for name in ("before-compaction", "large-session"):
                    yield _redis_memory(client, name)
                yield _status(env)
                yield _idle(home, env)
        finally:
            embedded.stop(home)


def _redis_memory(client, name):
    session = client.ingest(DATA / f"pi-sessions/{name}.jsonl")
    session.wait(300)
    redis = client._connection.backend.store.redis
    used = sum(redis.memory_usage(key, samples=0) or 0 for key in redis.keys(f"*{session.id}*"))
    with session._stream.projector.read() as ledger:
        texts = [whole_text(node.entry) for node in ledger.nodes.values()]
        texts += [line.memory.text for line in ledger.memories.values()]
    text = sum(len(text.encode()) for text in texts)
    stored = sum(map(len, client._connection.backend.log.whole(f"session:{session.id}").events))
    figure = (
        f"{used / 1e6:.2f} MB; {used / text:.2f} times the text, {used / stored:.2f} times the events' JSON"
    )
    return Row(
        f"Redis memory, {name}, observed",
        figure,
        f"text {text / 1e6:.2f} MB",
        "1.5 times",
        used <= 1.5 * text,
    )


def _status(env):
    def process(*arguments):
        return median(
            lambda _: subprocess.run([sys.executable, *arguments], env=env, check=True, capture_output=True),
            11,
        )

    ours, bare = (
        process("-m", "contemplator", "status", "last"),
        process("-c", "import redis; from pydantic import BaseModel"),
    )
    figure, baseline = (
        f"{ours:.0f} ms; {ours / bare:.1f} times",
        f"import of redis and pydantic {bare:.0f} ms",
    )
    return Row("`contemplator status`, whole process", figure, baseline, "2 times", ours <= 2 * bare)


def _idle(home, env):
    """Redis, its keeper, two workers (one with litellm loaded) and a bridge that is attached to a session."""
    bridge = subprocess.Popen(
        [sys.executable, "-m", "contemplator", "bridge"],
        env=env,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
    )
    start = {"protocol": 1, "header": {"id": "idle", "cwd": str(home.path)}}
    for method, params in (("initialize", start), ("sync", {})):
        bridge.stdin.write(json.dumps({"id": 1, "method": method, "params": params}).encode() + b"\n")
    bridge.stdin.flush()
    time.sleep(5)
    pids = [bridge.pid, *embedded.running(home).values()]
    before = sum(map(_cpu_seconds, pids))
    time.sleep(IDLE_SECONDS)
    share = (sum(map(_cpu_seconds, pids)) - before) / IDLE_SECONDS
    bridge.stdin.close()
    bridge.wait()
    return Row(
        f"Idle runtime and bridge ({len(pids)} processes)", f"{share:.1%} of a core", "", "1%", share < 0.01
    )


def _load(models):
    def one_second(request):
        time.sleep(1)
        return observe_one_in_five(request)

    model, rng = models.add(one_second), random.Random(0)
    with generated.durable_redis() as server:
        worker = Worker(server.folder, "--threads", THREADS, redis_url=server.url, api_base=models.url)
        settings = {"model": model.name, "observe_after_tokens": 1, "contemplator_enabled": False}
        try:
            with contemplator.connect(server.url, **settings) as client:
                sessions = {client.session(f"live-{number}"): Chat() for number in range(LIVE_SESSIONS)}
                sizes = []
                for _ in range(
                    12
                ):  # each session takes a turn every four seconds, more than the threads can serve
                    for session, chat in sessions.items():
                        before = len(chat.entries)
                        session.publish(generated.turn(chat, rng).entries[before:])
                        time.sleep(4 / LIVE_SESSIONS)
                    sizes.append(_resident_megabytes(worker.process.pid))
                end = clock.now()
                finished = [at for session in sessions for at in _finishing_times(session)]
        finally:
            worker.kill()
    rate = sum(end - 30_000 <= at < end for at in finished) / 30
    figure = (
        f"{rate:.1f} finished jobs a second; worker {sizes[5]:.0f} MB half-way, {sizes[-1]:.0f} MB at the end"
    )
    met = rate >= 0.8 * THREADS and sizes[-1] < 1.2 * sizes[5]
    return Row(
        f"{LIVE_SESSIONS} live sessions, a model that takes a second",
        figure,
        f"{THREADS} threads",
        "within 20%",
        met,
    )


def _finishing_times(session):
    with session._stream.read() as ledger:
        return [run.ended.at for run in ledger.work.runs.values() if isinstance(run.ended, JobFinished)]


def _cpu_seconds(pid):
    return (
        sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
    )


def _resident_megabytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


if __name__ == "__main__":
    print_table(rows())
