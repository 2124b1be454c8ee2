"""Real Pi with the extension: a probe arrives once, and never causes a turn."""

import threading

import pytest

from tests.hosts.test_pi_memory import of_type
from tests.support.model_server import Reply, call
from tests.support.processes import ROOT, until
from tests.support.scripts import in_turn
from tests.workers.test_reviewer import ask, propose
from tests.workers.test_second_opinion import probe_about

EAGER = {"observeAfterTokens": 1, "contemplatorMinTurns": 0, "contemplatorMinNewObservations": 1}
QUIET = call("no_intervention")


def gated(gate):
    return in_turn(lambda request: gate.wait(60) and probe_about("alpha", "PROBE")(request), QUIET)


def counts(desk):
    return [request.text.count("PROBE") for request in desk.agent_requests()]


def test_a_probe_raised_during_tools_is_in_the_next_request(desk):
    wait_for_file = call("bash", command="touch started; until [ -e go ]; do sleep 0.05; done; echo FINISHED")
    gate = threading.Event()
    desk.script(
        agent=in_turn(call("bash", command="true"), wait_for_file, Reply("Done.")), contemplator=gated(gate)
    )
    desk.settings(**EAGER)
    pi = desk.start()
    pi.ask("prompt", message="alpha")
    until((desk.project / "started").exists)
    gate.set()
    until(desk.session(pi).probes)
    pi.command("/om:status")  # its answer follows the update
    (desk.project / "go").touch()
    pi.expect(lambda event: event["type"] == "agent_settled")
    pi.prompt("More.")
    assert counts(desk) == [0, 0, 1, 1]
    assert "FINISHED" in desk.agent_requests()[2].text
    assert desk.session(pi).probes()[0].delivered


@pytest.mark.parametrize("moment", ["during the final answer", "while idle"])
def test_a_probe_raised_later_waits_for_the_next_prompt(desk, moment):
    gate, raised = threading.Event(), threading.Event()
    answer = lambda _: (moment == "while idle" or raised.wait(60)) and Reply("Done.")  # noqa: E731
    desk.script(agent=in_turn(Reply("Sure."), answer), contemplator=gated(gate))
    desk.settings(showContemplatorMessages=moment == "while idle", **EAGER)
    pi = desk.start()
    pi.prompt("alpha")
    start = len(pi.events)
    pi.ask("prompt", message="beta")
    until(
        lambda: len(desk.agent_requests()) == 2 and (moment != "while idle" or not pi.state()["isStreaming"])
    )
    gate.set()
    until(desk.session(pi).probes)
    pi.command("/om:status")
    raised.set()
    pi.expect(lambda event: event["type"] == "agent_settled", start)
    [card] = until(lambda: of_type(pi, "custom_message", "contemplator.probe"))
    pi.prompt("gamma")
    assert counts(desk) == [0, 0, 1]
    assert card["display"] == (moment == "while idle")
    assert not any("PROBE" in request.last for request in desk.model.requests("observer"))


def test_a_probe_survives_a_restart_and_does_not_hide_a_printed_answer(desk):
    def after_the_probe(_):
        until(lambda: any(desk.client.session(id).probes() for id in ["restarted"]))
        return Reply("The answer.")

    gate = threading.Event()
    agent = in_turn(
        call("bash", command="true"), lambda request: gate.set() or after_the_probe(request), Reply("Sure.")
    )
    desk.script(agent=agent, contemplator=gated(gate))
    desk.settings(**EAGER)
    assert desk.run("-e", ROOT, "--session-id", "restarted", "-p", "alpha").stdout == "The answer.\n"
    for _ in range(2):
        desk.run("-e", ROOT, "--continue", "-p", "beta")
    assert counts(desk) == [0, 0, 1, 1]


def test_a_review_reaches_the_agent_as_a_short_notice(desk):
    reviewer = in_turn(call("search_chat_history", pattern="alpha"), propose())
    desk.script(contemplator=in_turn(ask("alpha"), QUIET), reviewer=reviewer)
    desk.settings(**EAGER)
    pi = desk.start()
    pi.prompt("alpha")
    [card] = until(lambda: of_type(pi, "custom_message", "contemplator.probe"))
    pi.prompt("beta")
    assert card["details"]["kind"] == "review"
    assert desk.agent_requests()[-1].text.count("The SUMMARY") == 1
    assert "The CONCEPTUAL_DESIGN" in pi.command("/om:view reviews")
    assert "user: alpha" in desk.model.requests("reviewer")[1].last
