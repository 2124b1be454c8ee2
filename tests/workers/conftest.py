import pytest

from tests.support.bench import Bench


@pytest.fixture
def bench(redis_server, connect, monkeypatch):
    bench = Bench(redis_server.url, connect, monkeypatch)
    yield bench
    bench.close()
