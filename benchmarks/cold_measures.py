"""The measures of `benchmarks.cold`, as samples."""

import gc
import json
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from itertools import count
from pathlib import Path

from benchmarks import repeated
from benchmarks.processes import build, builder_held, cpu_seconds, peak_megabytes, run, workplace
from contemplator import clock
from contemplator.core.ledger.ledger import Ledger, apply
from contemplator.storage.projection.projector import SessionProjector
from contemplator.storage.projector import Projector
from contemplator_events import codec
from contemplator_events.ids import fingerprint
from contemplator_events.types.conversation import EntryRecorded, LeafMoved, SessionConfigured
from contemplator_events.types.work import JobFailed, JobFinished, JobStarted
from tests.support.model_server import ModelServer
from tests.support.processes import Worker, until
from tests.support.scripts import agents, observe_one_in_five

REPEATS = 3
TAIL_ENTRIES = 100
MOVED_ENTRIES = 20
PROJECT_SESSION_ENTRIES = 100
QUERY = "why did the theme selector fail to render"
COMMAND = [sys.executable, "-m", "contemplator"]
KINDS = {True: "observed", False: "no model"}


class Figures(defaultdict):
    """The samples of each measure."""

    def __init__(self):
        super().__init__(list)

    def add(self, what, cpu, wall):
        self[what].append(cpu)
        self[f"{what}, wall"].append(wall)

    def median(self, what):
        return statistics.median(self[what])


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
    return figures
