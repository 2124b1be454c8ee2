"""A place to measure in, and what its processes take in time and memory."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import contemplator
from benchmarks import generated
from contemplator.runtime.locks import Lock
from tests.support.processes import environment

BUILDER = (
    "from contemplator.engine import projecting; projecting.main(); print(open('/proc/self/status').read())"
)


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
