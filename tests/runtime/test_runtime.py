"""The embedded runtime's processes."""

import os
import resource
import shutil
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import contemplator
from contemplator.runtime import embedded
from contemplator.runtime.home import Home
from tests.support.processes import ROOT, command, until
from tests.support.sessions import Chat, pi_facts, pi_file


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "home")


def test_it_is_private_and_durable(home):
    with contemplator.connect() as client:
        config = client._connection.backend.store.redis.config_get("*")
    assert stat.S_IMODE(home.path.stat().st_mode) == 0o700
    assert (config["port"], config["appendonly"], config["appendfsync"]) == ("0", "yes", "always")


def test_it_exits_when_idle_and_comes_back_with_its_data(home):
    with contemplator.connect(idle_seconds=0.3, model="openai/unused") as client:
        client.session("s").publish(Chat().user("still here").entries)
        assert len(embedded.running(home)) == 3
    until(lambda: not embedded.running(home))
    with contemplator.connect() as client:
        assert "still here" in client.session("s").render()


def test_a_client_carries_on_after_everything_is_killed(home):
    with contemplator.connect() as client:
        session, entries = client.session("s"), Chat().facts(2).entries
        session.publish(entries[:2])
        for pid in embedded.running(home).values():
            os.kill(pid, signal.SIGKILL)
        until(lambda: not embedded.running(home))
        session.publish(entries[2:])
    with contemplator.connect() as client:
        assert len(client.session("s").memories()) == 4


def test_ten_clients_that_start_at_once_get_one_runtime_which_survives_a_kill(env, home, tmp_path):
    files = [pi_file(tmp_path / f"{number}.jsonl", pi_facts(2), id=f"s{number}") for number in range(10)]
    with ThreadPoolExecutor(10) as pool:
        list(pool.map(lambda file: command("ingest", file, env=env), files))
    assert home.server_log.read_text().count("Server initialized") == 1
    assert set(embedded.running(home)) == {"keeper", "server"}
    for pid in embedded.running(home).values():
        os.kill(pid, signal.SIGKILL)
    assert command("export", "--all", env=env).stdout.count('"entry_recorded"') == 40


def test_a_full_disk_is_named_and_loses_nothing_that_was_acknowledged(env, home, tmp_path):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    env = {name: value for name, value in env.items() if "COVERAGE" not in name}  # its file would not fit
    command("ingest", pi_file(tmp_path / "small.jsonl", pi_facts(2), id="small"), env=env, preexec_fn=fill)
    large = pi_file(tmp_path / "large.jsonl", pi_facts(200), id="large")
    refused = command("ingest", large, env=env, preexec_fn=fill, check=False)
    assert (refused.returncode, len(refused.stderr.splitlines())) == (1, 1)
    assert "its disk may be full" in refused.stderr
    assert "FACT_001" in command("view", "small", env=env).stdout
    assert "400 new entries" in command("ingest", large, env=env).stderr


def test_deleting_the_folder_leaves_nothing_running(home):
    with contemplator.connect(model="openai/unused") as client:
        client.session("s").publish(Chat().user("x").entries)
        until(client._connection.backend.schedule.workers)
    locks = [home.lock(name) for name in embedded.running(home)]
    shutil.rmtree(home.path)
    until(lambda: not any(lock.holder() for lock in locks))
    assert not home.path.exists()


def test_stop_ends_it(env, home):
    command("sessions", env=env)
    assert "Stopped 2 processes" in command("stop", env=env).stderr
    assert embedded.running(home) == {}


def test_a_long_path_and_a_machine_with_no_redis_work_and_share_their_data(env, tmp_path):
    env = env | {"CONTEMPLATOR_HOME": str(tmp_path / ("deep ü? " * 20))}
    try:
        without_redis = env | {"PATH": str(tmp_path)}
        command("ingest", pi_file(tmp_path / "s.jsonl", pi_facts(1)), env=without_redis)
        assert "Valkey" in command("doctor", env=without_redis).stdout
        command("stop", env=env)
        assert "FACT_000" in command("view", "last", env=env).stdout
    finally:
        command("stop", env=env)


def test_the_wheel_holds_everything_that_runs(tmp_path, env):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "site", "zip")
    packages = [
        ROOT / "contemplator",
        ROOT / "events/contemplator_events",
        ROOT / "workers/contemplator_workers",
    ]
    for package in packages:
        for file in package.rglob("*.*"):
            assert file.suffix == ".pyc" or (tmp_path / "site" / file.relative_to(package.parent)).is_file()
    env = env | {"PYTHONPATH": str(tmp_path / "site")}
    assert (
        "FACT_000"
        in command("ingest", pi_file(tmp_path / "s.jsonl", pi_facts(1)), env=env, cwd=tmp_path).stdout
    )
