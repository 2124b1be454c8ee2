"""Cold starts as a session grows: a new bridge, whole commands, a new worker, and a search of many sessions.

    python -m benchmarks.cold [SIZE ...] [--sessions N]
    python -m benchmarks.cold --once 1000000

Times are medians of processor time, the process's own and its children's, with the wall time beside them.
The projection is level but for the last 100 entries, half of what it may lag by. It needs Linux.
"""

import argparse
import gc
import json
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager
from itertools import count, pairwise
from pathlib import Path

import contemplator
from benchmarks import generated, repeated
from benchmarks.table import Row, print_table, without_data
from contemplator import clock
from contemplator.core.ledger.ledger import Ledger, apply
from contemplator.runtime.locks import Lock
from contemplator.storage.projection.projector import SessionProjector
from contemplator.storage.projector import Projector
from contemplator_events import codec
from contemplator_events.ids import fingerprint
from contemplator_events.types.conversation import EntryRecorded, LeafMoved, SessionConfigured
from contemplator_events.types.work import JobFailed, JobFinished, JobStarted
from tests.support.model_server import ModelServer
from tests.support.processes import DATA, Worker, environment, until
from tests.support.scripts import agents, observe_one_in_five

SIZES = (10_000, 100_000)
REPEATS = 3
DEADLINE_SECONDS = 8  # Pi's, for any one request
TAIL_ENTRIES = 100
MOVED_ENTRIES = 20
PROJECT_SESSIONS = 500
PROJECT_SESSION_ENTRIES = 100
QUERY = "why did the theme selector fail to render"
COMMAND = [sys.executable, "-m", "contemplator"]
BUILDER = (
    "from contemplator.engine import projecting; projecting.main(); print(open('/proc/self/status').read())"
)
KINDS = {True: "observed", False: "no model"}
TIMED = {
    **{what: f"A new bridge's first {what}" for what in ("prompt", "compaction", "search")},
    "move": f"Its first move, back by {MOVED_ENTRIES} entries, and a prompt (one run)",
    **{f"`{name}`": f"`{name}`, whole process" for name in ("status", "view", "search", "recall")},
}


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


@contextmanager
def builder_held(folder):
    """Requests wait, since no builder starts."""
    [path] = folder.glob("home/projections/*/builder.lock")
    lock = Lock(path)
    lock.acquire(seconds=3600)
    try:
        yield
    finally:
        lock.close()


def run(arguments, env, cwd=None, stdin=b""):
    """A whole process. Returns its processor time, its wall time and its output."""
    start = time.perf_counter()
    with subprocess.Popen(
        arguments, env=env, cwd=cwd, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        process.stdin.write(stdin)
        process.stdin.close()
        output = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    assert output, arguments
    return usage.ru_utime + usage.ru_stime, time.perf_counter() - start, output


def peak_megabytes(status):
    return int(status.partition("VmHWM:")[2].split()[0]) / 1000


def build(backend, env, names, file=""):
    """The background builder, run in the foreground so that it can be measured."""
    backend.projections.request("session:none")  # makes the folders
    store = {
        "url": env["CONTEMPLATOR_REDIS_URL"],
        "prefix": backend.store.prefix,
        "address": backend.store.address,
    }
    given = json.dumps({"settings": {"home": str(backend.settings.home)}, **store}).encode()
    with builder_held(backend.settings.home.parent):
        for name in names:
            backend.projections.request(f"session:{name}", str(file))
        cpu, wall, status = run([sys.executable, "-c", BUILDER], env, stdin=given)
    assert all(backend.projections.open(f"session:{name}") for name in names)
    return cpu, wall, peak_megabytes(status)


def cpu_seconds(pid):
    """Its own time is read from its clock, as `clock_getcpuclockid` names it: /proc counts in steps of 10 ms."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return time.clock_gettime(~pid << 3 | 2) + sum(map(int, fields[13:15])) / os.sysconf("SC_CLK_TCK")


def bridge(figures, env, file, cwd, move_to=None):
    """The prompt is timed from the start of the process, and each later request by itself.

    With `move_to`, only a move is timed. It follows the prompt, before a compaction has loaded anything.
    """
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
        if move_to:
            ask("prompt", text=QUERY)
            before = cpu_seconds(process.pid), time.perf_counter()
            ask("sync", leaf=move_to, moves=1)
            ask("prompt", "move", text=QUERY)
            return
        ask("prompt", "prompt", text=QUERY)
        compacted = ask("compact", "compaction", reason="host", firstKept=last, tentative=True)
        assert compacted.keys() & {"compaction", "declined"}, compacted
        assert "[" in ask("tool", "search", name="conversation_search", arguments={"query": QUERY})["text"]
        figures["memory"].append(peak_megabytes(Path(f"/proc/{process.pid}/status").read_text()))


def measure(size, observed, repeats=REPEATS, with_folds=True):
    """One session serves all the measures. Those that fold it from zero are left out unless `with_folds`."""
    print(f"{size:,} entries, {KINDS[observed]}", file=sys.stderr)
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
        # A move has the projection brought level. Until all is measured, no builder may start.
        with builder_held(folder):
            for _ in range(repeats):
                for name, more in commands.items():
                    figures.add(f"`{name}`", *run([*COMMAND, name, "long", *more], env)[:2])
                bridge(figures, env, file, cwd)
            bridge(figures, env, file, cwd, move_to=f"tail{TAIL_ENTRIES - 1 - MOVED_ENTRIES}")
            if with_folds:
                far_move(figures, backend, f"{size // 2:08x}")
        if with_folds and observed:
            first_job(figures, backend, folder, env, last)
    return figures


def far_move(figures, backend, leaf):
    """A new reader's first branch after a move that no checkpoint serves, beside the same with no projection."""
    log, stream = backend.log, "session:long"
    log.append(stream, [LeafMoved(leaf=leaf)], mark=False)
    readers = {
        "far move": lambda: SessionProjector(log, stream, backend.projections, builds=False),
        "fold": lambda: Projector(log, stream, Ledger, apply),
    }
    for what, reader in readers.items():
        gc.collect()
        cpu, start = time.process_time(), time.perf_counter()
        with reader().read() as ledger:
            ledger.current()
        figures.add(what, time.process_time() - cpu, time.perf_counter() - start)
        del ledger


def first_job(figures, backend, folder, env, leaf):
    """A worker that has no projection gets the long session, which goes on growing, and meanwhile short ones."""
    models, log = ModelServer(), backend.log
    model = models.add(agents(observer=observe_one_in_five))
    configured = SessionConfigured(values={"model": model.name, "observe_after_tokens": 1})
    # The bridge has marked it, and the worker would fold it before the clock runs.
    backend.schedule.settle("session:long", backend.schedule.mark_of("session:long"), None)
    worker = Worker(folder / "elsewhere", redis_url=env["CONTEMPLATOR_REDIS_URL"], api_base=models.url)
    numbers = count()

    def wake(name, parent):
        """Appends an entry. Returns its id and its position."""
        new = f"new{next(numbers)}"
        entry = EntryRecorded(
            id=new, parent=parent, role="user", text=QUERY, at=0, tokens=9, digest=fingerprint(new)
        )
        return new, log.append(f"session:{name}", [configured, entry], queue=backend.schedule.queue).length

    def found(name, after, kind):
        assert worker.process.poll() is None, worker.log.read_text()
        events = map(codec.decode, log.read(f"session:{name}", after).events)
        return next((event for event in events if isinstance(event, kind)), None)

    def short_session():
        """The seconds from its append to the start of its first job, which is then awaited."""
        name = f"short{next(numbers)}"
        repeated.store(log, name, 1)
        start, (_, position) = clock.now(), wake(name, f"{1:08x}")
        until(lambda: found(name, position, JobFinished | JobFailed), 600)
        return (found(name, position, JobStarted).at - start) / 1000

    try:
        short_session()  # it has litellm to import
        figures["wait when idle"] += [short_session() for _ in range(REPEATS)]
        start, (leaf, position) = clock.now(), wake("long", leaf)
        while not (started := found("long", position, JobStarted)):
            figures["wait"].append(short_session())
            leaf, _ = wake("long", leaf)
        figures["first job"].append((started.at - start) / 1000)
    finally:
        worker.kill()
        models.close()


def project_search(sessions):
    """The project of one session and that of many are searched in turn, so that both meet the same load."""
    print(f"{sessions} sessions", file=sys.stderr)
    figures = Figures()
    with workplace() as one, workplace() as many:
        places = {"one": (*one, 1), "many": (*many, sessions)}
        for backend, folder, env, size in places.values():
            names, cwd = [f"s{number}" for number in range(size)], str(folder / "project")
            for number, name in enumerate(names):
                repeated.store(backend.log, name, PROJECT_SESSION_ENTRIES, cwd=cwd, skip=number * 37)
            build(backend, env, names)
        for _ in range(2 * REPEATS + 1):
            for what, (_, folder, env, _) in places.items():
                figures.add(what, *run([*COMMAND, "search", "project", QUERY], env, folder / "project")[:2])
    ratio = figures.median("many") / figures.median("one")
    return Row(
        f"`search` of a project of {sessions} sessions of {PROJECT_SESSION_ENTRIES} entries",
        f"{timed([figures], 'many')}; {ratio:.1f} times",
        f"one session {timed([figures], 'one')}",
        "5 times",
        ratio <= 5,
    )


def each(found, what, pick=statistics.median):
    return " / ".join(rounded(pick(figures[what])) for figures in found)


def timed(found, what):
    return f"{each(found, what)} s (wall {each(found, f'{what}, wall')})"


def rounded(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def judged(found, kind):
    """Each size is held to twice the figure of the size before it."""

    def is_flat(what):
        medians = [figures.median(what) for figures in found]
        return all(large <= 2 * small for small, large in pairwise(medians))

    growth = "twice" if found[1:] else ""
    for what, name in TIMED.items():
        is_in_time = all(max(figures[f"{what}, wall"]) < DEADLINE_SECONDS for figures in found)
        target = ", and ".join(filter(None, [growth, f"{DEADLINE_SECONDS} s"]))
        yield Row(f"{name}, {kind}", timed(found, what), "", target, is_flat(what) and is_in_time)
    memory = f"{each(found, 'memory')} MB"
    yield Row(f"The bridge's memory, {kind}", memory, "", growth, is_flat("memory") if growth else None)
    memory = each(found, "builder's memory")
    yield Row(
        f"Building a projection from nothing, {kind}; one run",
        f"{timed(found, 'build')}; {memory} MB; {each(found, 'disk')} MB on disk",
    )
    if "far move" in found[0]:
        what = f"The first move back by half of the session, {kind}; one run"
        yield Row(what, timed(found, "far move"), f"a fold from zero {timed(found, 'fold')}")
    if "first job" in found[0]:
        yield Row(
            "A worker with no projection: wall time until its first job starts; one run",
            f"{each(found, 'first job')} s",
        )
        yield Row(
            "Meanwhile, wall time until another session's job starts",
            f"{each(found, 'wait')} s; at worst {each(found, 'wait', max)} s, of {each(found, 'wait', len)}",
            f"on an idle worker {each(found, 'wait when idle')} s",
        )


def rows(sizes=SIZES, sessions=PROJECT_SESSIONS):
    if not DATA.is_dir():
        return [without_data("Cold starts")]
    found = []
    for observed, kind in KINDS.items():
        found += judged([measure(size, observed) for size in sizes], kind)
    return [*found, project_search(sessions)]


def main():
    parser = argparse.ArgumentParser(description="Cold starts as a session grows.")
    parser.add_argument("sizes", nargs="*", type=int, default=SIZES, metavar="SIZE", help="in entries")
    parser.add_argument("--sessions", type=int, default=PROJECT_SESSIONS, help="in the searched project")
    parser.add_argument("--once", type=int, metavar="SIZE", help="only one run, on one observed session")
    given = parser.parse_args()
    if given.once and DATA.is_dir():
        print_table(judged([measure(given.once, True, repeats=1, with_folds=False)], KINDS[True]))
    else:
        print_table(rows(given.sizes, given.sessions))


if __name__ == "__main__":
    main()
