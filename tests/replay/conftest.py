import pytest

import contemplator
from tests.support.processes import until
from tests.support.scripts import agents
from tests.support.sessions import Chat

STARTUP_SECONDS = 150


@pytest.fixture(scope="session")
def fleet(fleet, redis_server, models):
    """The shared worker, once it has called a model. On a loaded machine its start outlasts a test's `wait`."""
    with contemplator.connect(redis_server.url, model=models.add(agents()).name) as client:
        until(client._connection.backend.schedule.workers, STARTUP_SECONDS, "the worker to start")
        session = client.session("replay-warm-up")
        session.publish(Chat().user("Hello.").entries)
        session.wait(STARTUP_SECONDS)
    return fleet
