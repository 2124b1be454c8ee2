"""Workers as an operator runs them, and the Redis that they share."""

import json
import os
import re
import shutil
import signal
import subprocess
import threading
from http.client import HTTPConnection

import pytest
import redis
from prometheus_client.parser import text_string_to_metric_families

import contemplator
from contemplator.operations import doctor
from contemplator_events.redis.schedule import Schedule
from contemplator_events.redis.slots import slot
from tests.support.model_server import error
from tests.support.processes import RedisServer, Worker, command, free_port, until
from tests.support.scripts import agents, in_turn, observe_each
from tests.support.sessions import Chat

EAGER = {"contemplator_enabled": False, "observe_after_tokens": 1}


def get(worker, path):
    port = until(lambda: re.search(r"http://127\.0\.0\.1:(\d+)/", worker.log.read_text()))[1]
    connection = HTTPConnection("127.0.0.1", int(port))
    connection.request("GET", path)
    reply = connection.getresponse()
    return reply.status, reply.read().decode()


def metric(worker, name, **labels):
    samples = (
        s for family in text_string_to_metric_families(get(worker, "/metrics")[1]) for s in family.samples
    )
    return sum(
        s.value for s in samples if s.name == f"contemplator_{name}" and labels.items() <= s.labels.items()
    )


def pids(client):
    return {int(name.rpartition(":")[2]) for name in client._connection.backend.schedule.workers()}


def test_failed_work_is_counted_listed_and_retried(own_fleet, connect, models, env, redis_server):
    model = models.add(lambda _: error(401, "Incorrect key"), "gpt-4o-mini")
    worker = own_fleet()
    env = env | {"CONTEMPLATOR_REDIS_URL": redis_server.url, "CONTEMPLATOR_KEY_PREFIX": own_fleet.prefix}
    client = connect(key_prefix=own_fleet.prefix, model=model.name, **EAGER)
    session, store = client.session("s"), client._connection.backend.store
    client.session("broken").move(None)
    store.redis.xadd(store.key("stream", "session:broken"), {"e": "{"}, "0-3")
    session.publish(Chat().facts(1).entries)
    until(lambda: metric(worker, "retries_total", role="observer", kind="auth"))

    failed = {row["stream"]: row for row in json.loads(command("failed", "--json", env=env).stdout)}
    assert (failed["session:s"]["role"], failed["session:s"]["kind"]) == ("observer", "auth")
    assert "event 3 of session:broken is damaged" in failed["session:broken"]["cause"]
    model.use(agents())
    assert command("retry", "--all", env=env).stdout == "Retrying the observer of session:s.\n"
    until(lambda: metric(worker, "jobs_total", role="observer"))
    assert command("failed", "s", env=env).stdout == ""

    spend = session.status()["roles"]["observer"]["spend"]
    assert metric(worker, "tokens_total", model=model.name, direction="input") == spend["input"] > 0
    assert metric(worker, "cost_usd_total") == pytest.approx(spend["usd"], abs=1e-6)
    lines = [json.loads(line) for line in worker.log.read_text().splitlines()]
    assert ("warning", "observer", "session:s") in [
        (r["level"], r.get("role"), r.get("stream")) for r in lines
    ]


def test_a_role_that_nobody_serves_shows_as_backlog_and_in_doctor(
    own_fleet, connect, redis_server, monkeypatch
):
    worker = own_fleet("--roles", "summarizer,reviewer")
    connect(key_prefix=own_fleet.prefix, model="openai/unused", **EAGER).session("s").publish(
        Chat().facts(1).entries
    )
    until(lambda: metric(worker, "lag_seconds", role="observer") > 0 and metric(worker, "workers"))
    assert [metric(worker, name, role="observer") for name in ("backlog_jobs", "workers")] == [1, 0]
    monkeypatch.setenv("CONTEMPLATOR_REDIS_URL", redis_server.url)
    monkeypatch.setenv("CONTEMPLATOR_KEY_PREFIX", own_fleet.prefix)
    assert any("none serves the observer" in finding.text for finding in doctor.examine())


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_processes_are_replaced_and_end_with_their_supervisor(own_fleet, connect, how):
    worker, client = own_fleet("--processes", 2), connect(key_prefix=own_fleet.prefix)
    until(lambda: get(worker, "/health")[0] == 200)
    first = pids(client)
    assert len(first) == 2
    victim = min(first)
    os.kill(victim, signal.SIGKILL)
    until(lambda: pids(client) - first)
    worker.process.send_signal(how)
    assert worker.process.wait(60) == (0 if how == signal.SIGTERM else -how)
    until(lambda: pids(client) <= {victim})


def test_a_stop_finishes_what_it_can_and_hands_back_the_rest_at_no_cost(own_fleet, connect, models):
    gates = {name: threading.Event() for name in ("quick", "slow")}
    worker, sessions = own_fleet("--grace", 600), {}
    for name, gate in gates.items():
        model = models.add(lambda request, gate=gate: gate.wait(90) and observe_each(request))
        sessions[name] = connect(key_prefix=own_fleet.prefix, model=model.name, **EAGER).session(name)
        sessions[name].publish(Chat().facts(1).entries)
        until(model.requests)
    worker.process.terminate()
    until(lambda: "is stopping" in worker.log.read_text())
    gates["quick"].set()
    until(lambda: not sessions["quick"].status()["backlog"]["entries"])
    worker.process.terminate()  # a second signal ends the grace
    assert worker.process.wait(60) == 0
    gates["slow"].set()
    observer = sessions["slow"].status()["roles"]["observer"]
    assert (observer["state"], observer["last_error"]) == ("due", None)
    assert sessions["slow"]._connection.backend.schedule.take("session:slow", "observer", 1000)


def test_a_model_limit_holds_across_workers_and_outlives_a_dead_one(own_fleet, connect, models):
    release = threading.Event()
    model = models.add(in_turn(lambda request: release.wait(90) and observe_each(request), observe_each))
    own_fleet(max_concurrent_calls=json.dumps({model.name: 2, "*": 9}))
    client = connect(key_prefix=own_fleet.prefix, model=model.name, **EAGER)
    store = client._connection.backend.store
    elsewhere = Schedule(store, "other")
    lease = elsewhere.take("session:theirs", "observer", 600_000)
    with slot(store, model.name, 2, lease):
        for name in "abc":
            client.session(name).publish(Chat().facts(1).entries)
        until(lambda: model.requests() and store.redis.zcard(store.key("calls", model.name)) == 4)
        assert len(model.requests()) == 1
        elsewhere.renew(lease, 1)  # it dies with its place taken
        until(lambda: len(model.requests()) == 3)
    release.set()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--roles", "juggler"], "no role 'juggler'"), (["--port", "busy"], "cannot serve health and metrics")],
)
def test_a_worker_that_cannot_start_says_why_in_one_line(env, redis_server, arguments, message):
    arguments = [redis_server.port if argument == "busy" else argument for argument in arguments]
    done = command("worker", *arguments, env=env | {"CONTEMPLATOR_REDIS_URL": redis_server.url}, check=False)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert message in done.stderr


@pytest.mark.skipif(not shutil.which("redis-server"), reason="the bundled Valkey is built without TLS")
def test_an_acl_user_over_tls_is_served_and_its_password_is_never_printed(tmp_path, env):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", free_port()
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        ["openssl", *request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    tls = ["--tls-port", str(port), "--tls-cert-file", certificate, "--tls-key-file", key]
    tls += ["--tls-auth-clients", "no"]
    server = RedisServer(tmp_path / "redis", *tls, "--maxmemory-policy", "allkeys-lru", binary="redis-server")
    with redis.Redis.from_url(server.url) as admin:
        admin.execute_command("ACL SETUSER team on >hunter2@/ ~team:* &team:* +@all -@dangerous +info +keys")
    url = f"rediss://team:hunter2%40%2F@127.0.0.1:{port}?ssl_ca_certs={certificate}"
    env = env | {"CONTEMPLATOR_REDIS_URL": url, "CONTEMPLATOR_KEY_PREFIX": "team"}
    worker = Worker(tmp_path, redis_url=url, key_prefix="team")
    try:
        with contemplator.connect(url, key_prefix="team") as client:
            chat = Chat()
            for _ in range(5):  # a loop, which a worker answers with no model
                chat.tool("bash", "Error: no", failed=True, command="make")
            client.session("s").publish(chat.entries)
            until(client.session("s").probes)
        printed = command("doctor", env=env).stdout
        assert "warning persistence" in printed
        assert "warning eviction" in printed
        for name, value, message in [
            ("KEY_PREFIX", "rivals", "refused a command"),
            ("REDIS_URL", url.replace("%2F", "x"), "refused the user name or password"),
            ("REDIS_URL", url.partition("?")[0], "certificate"),
        ]:
            printed += (
                refusal := command("sessions", env=env | {f"CONTEMPLATOR_{name}": value}, check=False).stderr
            )
            assert message in refusal
        assert get(worker, "/health")[0] == 200
        server.kill()
        status, body = get(worker, "/health")
        assert (status, metric(worker, "redis_up")) == (503, 0)
        assert "hunter2" not in printed + body + worker.log.read_text()
    finally:
        worker.kill()
        server.kill()
