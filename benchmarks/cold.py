"""Cold starts as a session grows: a new bridge, whole commands, a new worker, and a search of many sessions.

    python -m benchmarks.cold [SIZE ...]

Times are medians of processor time, the process's own and its children's, with the wall time beside them.
The projection is level but for the last 100 entries, half of what it may lag by.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import contemplator
from benchmarks import generated, repeated
from benchmarks.table import Row, print_table, without_data
from contemplator.runtime.locks import Lock
from contemplator_events import codec
from contemplator_events.types.conversation import EntryRecorded, SessionConfigured
from contemplator_events.types.work import JobFailed, JobFinished, JobStarted
from tests.support.model_server import ModelServer
from tests.support.processes import DATA, Worker, environment
from tests.support.scripts import agents, observe_one_in_five

REPEATS = 3
DEADLINE_SECONDS = 8  # Pi's, for any one request
TAIL_ENTRIES = 100
PROJECT_SESSIONS = 500
PROJECT_SESSION_ENTRIES = 100
QUERY = "why did the theme selector fail to render"
COMMAND = [sys.executable, "-m", "contemplator"]


class Figures(defaultdict):
    """The samples of each measure."""

    def __init__(self):
        super().__init__(list)

    def add(self, what, cpu, wall):
        self[what].append(cpu)
        self[f"{what}, wall"].append(wall)

    def median(self, what):
        return statistics.median(self[what])


@contextmanager
def workplace():
    """A Redis, a data folder and a project. Gives a client, the folder and the environment for processes."""
    with generated.durable_redis() as server:
        (server.folder / "project").mkdir()
        env = environment(server.folder, redis_url=server.url, daily_token_budget=0)
        with contemplator.connect(server.url, home=server.folder / "home") as client:
            yield client._connection.backend, server.folder, env
            await_builder(server.folder)


def await_builder(folder):
    for path in folder.glob("home/projections/*/builder.lock"):
        Lock(path).acquire(seconds=3600)


def run(arguments, env, cwd=None, stdin=b""):
    """A whole process. Returns its processor time, its wall time and its most memory in megabytes."""
    start = time.perf_counter()
    with subprocess.Popen(
        arguments, env=env, cwd=cwd, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
    ) as process:
        process.stdin.write(stdin)
        process.stdin.close()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / 1000


def build(backend, env, names, file=""):
    """The background builder, run in the foreground so that it can be measured."""
    backend.projections.request("session:none")  # makes the folders
    await_builder(backend.settings.home.parent)
    [path] = backend.settings.home.glob("projections/*/builder.lock")
    lock = Lock(path)
    lock.acquire(seconds=3600)
    for name in names:
        backend.projections.request(f"session:{name}", str(file))
    store = {
        "url": env["CONTEMPLATOR_REDIS_URL"],
        "prefix": backend.store.prefix,
        "address": backend.store.address,
    }
    given = json.dumps({"settings": {"home": str(backend.settings.home)}, **store}).encode()
    return run([sys.executable, "-m", "contemplator.engine.projecting"], env, stdin=given)


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def bridge(figures, env, file, cwd):
    """The prompt is timed from the start of the process, and each later request by itself."""
    before = 0, time.perf_counter()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "bridge"], env=env, **pipes) as process:

        def ask(method, what="", **params):
            nonlocal before
            print(json.dumps({"id": 1, "method": method, "params": params}), file=process.stdin, flush=True)
            while "method" in (answer := json.loads(process.stdout.readline())):
                pass
            if what:
                now = cpu_seconds(process.pid), time.perf_counter()
                figures.add(what, now[0] - before[0], now[1] - before[1])
                before = now
            assert "result" in answer, answer
            return answer["result"]

        header = {"type": "session", "version": 3, "id": "long", "cwd": cwd}
        last = ask("initialize", protocol=1, header=header, file=str(file), cwd=cwd)["last"]
        ask("sync", leaf=last)
        ask("prompt", "prompt", text=QUERY)
        compacted = ask("compact", "compaction", reason="host", firstKept=last, tentative=True)
        assert compacted.keys() & {"compaction", "declined"}, compacted
        assert "[" in ask("tool", "search", name="conversation_search", arguments={"query": QUERY})["text"]
        status = Path(f"/proc/{process.pid}/status").read_text()
        figures["memory"].append(int(status.partition("VmHWM:")[2].split()[0]) / 1000)


def measure(size, observed):
    figures = Figures()
    with workplace() as (backend, folder, env):
        file, cwd = folder / "long.jsonl", str(folder / "project")
        last = repeated.store(backend.log, "long", size - TAIL_ENTRIES, file, observed=observed, cwd=cwd)
        cpu, wall, megabytes = build(backend, env, ["long"], file)
        figures.add("build", cpu, wall)
        figures["builder's memory"].append(megabytes)
        figures["disk"].append(sum(path.stat().st_size for path in folder.glob("home/**/*.db*")) / 1e6)
        with file.open("a") as lines:
            for number, (_, raw) in enumerate(repeated.originals()[:TAIL_ENTRIES]):
                lines.write(json.dumps(raw | {"id": f"tail{number}", "parentId": last}) + "\n")
                last = f"tail{number}"
        bridge(Figures(), env, file, cwd)  # publishes the tail
        commands = {"status": [], "view": [], "search": [QUERY], "recall": ["00000020"]}
        for _ in range(REPEATS):
            bridge(figures, env, file, cwd)
            for name, more in commands.items():
                figures.add(f"`{name}`", *run([*COMMAND, name, "long", *more], env)[:2])
    return figures


def first_job(size):
    """A worker that has no projection gets a long session, and just after it a short one."""
    figures, models = Figures(), ModelServer()
    model = models.add(agents(observer=observe_one_in_five))
    configured = SessionConfigured(values={"model": model.name, "observe_after_tokens": 1})
    with workplace() as (backend, folder, env):
        sizes = {"first": 1, "long": size, "other": 1}
        for name, entries in sizes.items():
            repeated.store(backend.log, name, entries)
        worker = Worker(folder / "elsewhere", redis_url=env["CONTEMPLATOR_REDIS_URL"], api_base=models.url)

        def wake(name):
            entry = EntryRecorded(
                id="new",
                parent=f"{sizes[name]:08x}",
                role="user",
                text=QUERY,
                at=0,
                tokens=9,
                digest="0" * 12,
            )
            return backend.log.append(
                f"session:{name}", [configured, entry], queue=backend.schedule.queue
            ).length

        def await_event(name, after, kind):
            stream = f"session:{name}"
            while not any(
                isinstance(codec.decode(data), kind) for data in backend.log.read(stream, after).events
            ):
                assert worker.process.poll() is None
                time.sleep(0.05)

        try:
            await_event("first", wake("first"), JobFinished | JobFailed)  # it has litellm to import
            cpu, start = cpu_seconds(worker.process.pid), time.perf_counter()
            lengths = {name: wake(name) for name in ("long", "other")}
            for name in reversed(lengths):
                await_event(name, lengths[name], JobStarted)
                figures.add(name, cpu_seconds(worker.process.pid) - cpu, time.perf_counter() - start)
        finally:
            worker.kill()
            models.close()
    return Row(
        f"A worker's first job on a session of {size:,} entries, with no projection; one run",
        f"it starts after {figures.median('long'):.2f} s (wall {figures.median('long, wall'):.2f})",
        f"a short session's starts after {figures.median('other, wall'):.2f} s of wall time",
    )


def project_search():
    figures = Figures()
    with workplace() as (backend, folder, env):
        cwd = folder / "project"
        for start, stop in ((0, 1), (1, PROJECT_SESSIONS)):
            names = [f"s{number}" for number in range(start, stop)]
            for number, name in enumerate(names, start):
                repeated.store(backend.log, name, PROJECT_SESSION_ENTRIES, cwd=str(cwd), skip=number * 37)
            build(backend, env, names)
            for _ in range(REPEATS):
                figures.add(stop, *run([*COMMAND, "search", "project", QUERY], env, cwd)[:2])
    one, many = figures.median(1), figures.median(PROJECT_SESSIONS)
    return Row(
        f"`search` of a project of {PROJECT_SESSIONS} sessions of {PROJECT_SESSION_ENTRIES} entries",
        f"{many:.2f} s (wall {figures.median(f'{PROJECT_SESSIONS}, wall'):.2f}); {many / one:.1f} times",
        f"one session {one:.2f} s",
        "5 times",
        many <= 5 * one,
    )


def judged(found, kind):
    """Each size is held to twice the figure of the size before it."""

    def each(what):
        return " / ".join(f"{figures.median(what):,.3g}".replace("e+03", "k") for figures in found)

    def timed(what):
        return f"{each(what)} s (wall {each(f'{what}, wall')})"

    def is_flat(what):
        medians = [figures.median(what) for figures in found]
        return all(large <= 2 * small for small, large in pairwise(medians))

    for what in ("prompt", "compaction", "search", "`status`", "`view`", "`search`", "`recall`"):
        name = f"{what}, whole process" if "`" in what else f"A new bridge's first {what}"
        is_in_time = all(figures.median(f"{what}, wall") < DEADLINE_SECONDS for figures in found)
        yield Row(
            f"{name}, {kind}",
            timed(what),
            "",
            f"twice, and {DEADLINE_SECONDS} s",
            is_flat(what) and is_in_time,
        )
    yield Row(f"The bridge's memory, {kind}", f"{each('memory')} MB", "", "twice", is_flat("memory"))
    memory = each("builder's memory")
    yield Row(
        f"Building a projection from nothing, {kind}",
        f"{timed('build')}; {memory} MB; {each('disk')} MB on disk",
    )


def rows(sizes=(10_000, 100_000)):
    if not DATA.is_dir():
        return [without_data("Cold starts")]
    found = []
    for kind, observed in (("observed", True), ("no model", False)):
        found += judged([measure(size, observed) for size in sizes], kind)
    return [*found, *map(first_job, sizes), project_search()]


if __name__ == "__main__":
    print_table(rows(list(map(int, sys.argv[1:]))) if sys.argv[1:] else rows())
