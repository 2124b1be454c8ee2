"""Real Pi on Bun, which its release binaries are built with."""

import os
import signal

import pytest

from contemplator.runtime import embedded
from contemplator.runtime.home import Home
from tests.hosts.test_pi_memory import FACTS, FILLER, of_type
from tests.support.desk import children, is_running
from tests.support.model_server import Reply, call
from tests.support.pi import pi_on_bun
from tests.support.processes import ROOT, until
from tests.support.scripts import in_turn


@pytest.fixture
def on_bun(desk):
    desk.program = pi_on_bun()
    if not desk.program:
        assert not os.environ.get("CI"), "Bun is not installed"
        pytest.skip("Bun is not installed: run `make test`")
    return desk


def test_a_session_is_observed_searched_compacted_and_survives_its_bridge(on_bun):
    desk = on_bun
    desk.script(agent=in_turn(Reply("Sure."), call("search_memories", query="7000"), Reply("Ok.")))
    desk.settings(observeAfterTokens=1, reminders=[{"id": "a", "on": "call:every", "content": "AFTER_CALL"}])
    pi = desk.start()
    pi.prompt(FACTS[0])
    until(lambda: f"Noted: {FACTS[0]}" in pi.command("/om:view"))
    pi.prompt(FILLER)
    found, reminder = desk.agent_requests()[-1].texts[-2:]
    assert FACTS[0] in found
    assert "AFTER_CALL" in reminder
    assert pi.notices(level="warning") == []

    [first] = children(pi.process.pid)
    os.kill(first, signal.SIGKILL)
    until(lambda: FACTS[0] in pi.command("/om:view"))
    assert FACTS[0] in pi.ask("compact")["summary"]
    assert of_type(pi, "usage")
    [second] = children(pi.process.pid)
    pi.ask("new_session")
    until(lambda: not is_running(second))
    [third] = until(lambda: children(pi.process.pid))
    pi.kill()
    until(lambda: not is_running(third))


def test_print_mode_ends_and_leaves_no_process_behind(on_bun):
    desk = on_bun
    listing = desk.folder / "bridges"
    desk.script(agent=in_turn(call("bash", command=f"pgrep -P $PPID > {listing}"), Reply("Done.")))
    done = desk.run("-e", ROOT, "-p", FACTS[0], CONTEMPLATOR_REDIS_URL="", CONTEMPLATOR_IDLE_SECONDS="1")
    assert (done.stdout, done.stderr) == ("Done.\n", "")
    started = list(map(int, listing.read_text().split()))
    home = Home(desk.folder / "home")
    assert len(started) >= 2  # that shell, and the bridge
    assert any(home.data.iterdir())
    until(lambda: not any(map(is_running, started)) and not embedded.running(home))
