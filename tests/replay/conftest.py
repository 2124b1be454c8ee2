import pytest

import contemplator
from tests.support.processes import until


@pytest.fixture(scope="session")
def fleet(fleet, redis_server):
    """The shared worker, once it serves. `wait` gives it ten seconds to appear, too few on a loaded machine."""
    with contemplator.connect(redis_server.url) as client:
        until(client._connection.backend.schedule.workers, 120, "the worker to start")
    return fleet
