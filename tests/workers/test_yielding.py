"""On a local server with one slot, the agent does not queue behind background work."""

import threading

import pytest

from tests.support.model_server import Reply
from tests.support.processes import until
from tests.support.scripts import in_turn, observe_each


@pytest.mark.parametrize("way", ["relay", "litellm"])
def test_a_background_call_is_given_up_when_the_agent_is_kept_waiting(desk, way):
    ended = threading.Event()

    def error_of_the_call():
        with session._stream.projector.read() as ledger:
            calls = [call for run in ledger.work.runs.values() for call in run.calls]
        return calls and calls[0].finished and calls[0].finished.error

    def queued(request):
        """The slot is the background call's until that is given up."""
        until(error_of_the_call, 15)
        return Reply("At last.")

    desk.script(
        agent=in_turn(Reply("Understood."), queued),
        observer=in_turn(lambda _: ended.wait(60) and Reply(), observe_each),
    )
    chosen = {"model": desk.model.name} if way == "litellm" else {}
    desk.settings(observe_after_tokens=1, contemplator_enabled=False, yield_to_agent="auto", **chosen)
    pi = desk.start()
    session = desk.session(pi)
    try:
        pi.prompt("The port is 7000.")
        until(lambda: desk.model.requests("observer"), 150)
        pi.prompt("And the host is alpha.")
        assert "gave way to the agent" in error_of_the_call()
        until(lambda: session.status()["backlog"]["entries"] == 0)
        assert session.status()["roles"]["observer"]["last_error"] is None
    finally:
        ended.set()
