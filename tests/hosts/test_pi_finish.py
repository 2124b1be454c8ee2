"""Real Pi: the look at the finish adds no turn unless that is allowed, and never delays the user."""

import threading

from tests.hosts.test_pi_memory import of_type
from tests.support.model_server import Reply, call
from tests.support.processes import ROOT, until
from tests.support.scripts import in_turn


def script(desk, gate=None):
    def contemplator(request):
        if "final reply:" not in request.last:
            return call("no_intervention")
        assert not gate or gate.wait(60)
        return call("send_probe", question=f"PROBE [{list(request.memories)[-1]}]?", concern="open_request")

    writes = [("write", {"path": f"src/{number}.py", "content": "x"}) for number in range(5)]
    desk.script(
        agent=in_turn(Reply(calls=writes), Reply("Done."), Reply("Checked.")), contemplator=contemplator
    )


def counts(desk):
    return [request.text.count("PROBE") for request in desk.agent_requests()]


def test_by_default_the_user_sees_the_card_and_the_agent_gets_it_with_the_next_prompt(desk):
    script(desk)
    pi = desk.start()
    pi.prompt("Write five files.")
    [card] = until(lambda: of_type(pi, "custom_message", "contemplator.probe"))
    assert card["details"]["atFinish"]
    assert counts(desk) == [0, 0]
    pi.prompt("More.")
    assert counts(desk) == [0, 0, 1]
    assert "(delivered) PROBE" in pi.command("/om:report")


def test_an_unattended_run_gets_exactly_one_more_turn(desk):
    script(desk)
    desk.settings(finishTurn=True)
    assert desk.run("-e", ROOT, "-p", "Write five files.").stdout.strip() == "Checked."
    assert counts(desk) == [0, 0, 1]


def test_the_users_next_prompt_does_not_wait_for_the_look(desk):
    script(desk, gate := threading.Event())
    desk.settings(finishTurn=True)
    pi = desk.start()
    pi.ask("prompt", message="Write five files.")
    until(lambda: any("final reply:" in request.last for request in desk.model.requests("contemplator")))
    pi.ask("prompt", message="Something else.", streamingBehavior="followUp")
    until(lambda: len(desk.agent_requests()) == 3)
    assert counts(desk) == [0, 0, 0]
    gate.set()
