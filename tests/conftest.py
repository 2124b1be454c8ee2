import os
import secrets
import subprocess
from contextlib import ExitStack, suppress

import pytest
from hypothesis import HealthCheck, given, settings

import contemplator
from contemplator.runtime import embedded
from contemplator.runtime.home import Home
from tests.support.desk import Desk
from tests.support.model_server import ModelServer
from tests.support.pi import pi_environment
from tests.support.processes import DATA, RedisServer, Worker, environment, until

pytest.register_assert_rewrite("tests.promises.stored")

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("random", settings.get_profile("quick"), derandomize=False, print_blob=True)
settings.load_profile("quick")

MARKS_BY_FIXTURE = {"desk": "pi", "browser": "chromium"}


def pytest_configure(config):
    config.addinivalue_line("markers", "pi: needs Node and Pi")
    config.addinivalue_line("markers", "chromium: needs Chromium")
    config.addinivalue_line("markers", "seeded: a hypothesis test, or one with a parameter named `seed`")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Mark tests by what they use. `--hypothesis-seed` is also added to every parameter named `seed`."""
    offset = int(config.getoption("--hypothesis-seed") or 0)
    for item in items:
        for fixture in MARKS_BY_FIXTURE.keys() & set(item.fixturenames):
            item.add_marker(MARKS_BY_FIXTURE[fixture])
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if "seed" in parameters:
            parameters["seed"] += offset
        # Some tests define their hypothesis test inside, so the whole of such a module counts.
        if "seed" in parameters or getattr(item.module, "given", None) is given:
            item.add_marker("seeded")


def end(worker):
    """A worker that is killed writes no coverage data."""
    if "COVERAGE_PROCESS_CONFIG" in os.environ:
        worker.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            worker.process.wait(10)
    worker.kill()


@pytest.fixture(autouse=True)
def env(tmp_path, monkeypatch):
    """This process and its children see only the test's own settings. Its embedded runtime ends with it."""
    wanted = environment(tmp_path)
    for name in os.environ.keys() - wanted.keys():
        monkeypatch.delenv(name)
    for name in wanted.keys() - os.environ.keys() | {
        "CONTEMPLATOR_HOME",
        "CONTEMPLATOR_CONFIG",
        "PI_CODING_AGENT_DIR",
        "CLAUDE_CONFIG_DIR",
        "CODEX_HOME",
    }:
        monkeypatch.setenv(name, wanted[name])
    yield wanted
    embedded.stop(Home(tmp_path / "home"))


@pytest.fixture(scope="session")
def models():
    server = ModelServer()
    yield server
    server.close()


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    server = RedisServer(tmp_path_factory.mktemp("redis"))
    yield server
    server.kill()


@pytest.fixture(scope="session")
def fleet(tmp_path_factory, redis_server, models):
    """One worker process for many tests, since importing litellm takes seconds."""
    worker = Worker(
        tmp_path_factory.mktemp("fleet"),
        redis_url=redis_server.url,
        api_base=models.url,
        retry_base_seconds=0.1,
        request_timeout_seconds=20,
    )
    with contemplator.connect(redis_server.url) as client:  # a test's `wait` would give it only ten seconds
        until(client._connection.backend.schedule.workers, 150, "the worker to start")
    yield worker
    end(worker)
    assert "Traceback" not in worker.log.read_text()


@pytest.fixture
def connect(redis_server):
    with ExitStack() as clients:
        yield lambda **settings: clients.enter_context(contemplator.connect(redis_server.url, **settings))


@pytest.fixture
def client(connect):
    """A client with no model, under a key prefix of its own."""
    return connect(key_prefix=secrets.token_hex(4))


@pytest.fixture
def session(client):
    return client.session("s")


@pytest.fixture
def with_model(connect, fleet, models):
    """Makes a session that the fleet serves with a scripted model, and returns both."""

    def make(script, **settings):
        model = models.add(script)
        return connect(model=model.name, **settings).session(secrets.token_hex(4)), model

    return make


@pytest.fixture
def own_fleet(tmp_path, redis_server, models):
    """Starts workers under a key prefix of their own, which is its attribute `prefix`."""
    workers = []

    def start(*arguments, **settings):
        defaults = {"redis_url": redis_server.url, "api_base": models.url, "key_prefix": start.prefix}
        workers.append(Worker(tmp_path / "fleet", *arguments, **defaults | settings))
        return workers[-1]

    start.prefix = secrets.token_hex(4)
    yield start
    for worker in workers:
        end(worker)


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("the public data sets are not beside this checkout, in ../shared/data")
    return DATA


@pytest.fixture
def desk(tmp_path, env, models, redis_server, fleet, connect):
    """A project with real Pi and the extension. The fleet serves it, unless a test asks otherwise."""
    with_node = pi_environment(env)
    if not with_node:
        assert not os.environ.get("CI"), "Pi is not installed"
        pytest.skip("Pi is not installed: run `make test`")
    desk = Desk(tmp_path, with_node | {"CONTEMPLATOR_REDIS_URL": redis_server.url}, models, connect())
    yield desk
    desk.clear()
