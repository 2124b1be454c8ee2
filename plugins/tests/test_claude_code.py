"""Real Claude Code with the plugin. Only the model is scripted."""

import re
import uuid

from plugins.tests.scenes import FACTS, MEMORY, PROBE_LEAD, kill_ours, lost, verified
from tests.support.desk import is_running
from tests.support.model_server import Reply, call
from tests.support.processes import until
from tests.support.scripts import in_turn
from tests.workers.test_second_opinion import probe_about

FULL = 990_000  # input tokens that make Claude Code compact


def bash(line, **more):
    return Reply(calls=[("Bash", {"command": line})], **more)


def test_facts_survive_a_compaction_in_mid_run_a_resume_and_a_fork(desk, claude):
    session_id, bridges = str(uuid.uuid4()), []
    session = desk.client.session(session_id)

    def observations():
        return {memory.id for memory in session.memories() if memory.kind == "observation"}

    def search(_):
        bridges.extend(claude.ours())
        until(observations, what="a pass on the host's own model")
        return call("mcp__contemplator__conversation_search", query="needle")

    steps = (
        bash("echo the needle is in drawer $((6*7)); seq 2000"),
        bash("echo one"),
        bash("echo two", input_tokens=FULL),
    )
    desk.script(agent=in_turn(*steps, search, Reply("Done.")))
    claude.settings(retain_tokens=0)
    assert claude.say(" ".join(FACTS), "--session-id", session_id)["result"] == "Done."
    *_, before, after, searched = requests = desk.agent_requests()
    assert len(requests) == 5  # none was for a summary
    assert (MEMORY in before.text, MEMORY in after.text) == (False, True)
    assert "\n1000\n" in before.text
    assert "\n1000\n" not in after.text
    assert lost(FACTS, after) == []
    assert "drawer 42" in [turn.text for turn in searched.turns if turn.role == "tool"][-1]
    assert [name for name in after.tools if name.endswith("recall")] == ["mcp__contemplator__recall"]
    assert 'plugin:contemplator:tools": Starting' not in (claude.home / "debug.log").read_text()
    [bridge] = bridges
    until(lambda: not is_running(bridge), what="the bridge's end")

    paid_for, observed = observations(), len(desk.model.requests("observer"))
    claude.say("/compact", "--resume", session_id)
    status = claude.say("/om", "--resume", session_id)["result"]
    assert re.search(r"Total +[1-9]\d* calls?, [1-9]", status)
    assert "compaction only when Claude Code asks" in status
    fork = claude.say("Go on.", "--resume", session_id, "--fork-session")["session_id"]
    resumed = desk.agent_requests()[-1]
    assert len(desk.agent_requests()) == 6
    assert resumed.text.count(MEMORY) == 1
    assert lost(FACTS, resumed) == []
    assert paid_for <= {memory.id for memory in desk.client.session(fork).memories()}
    again = [text for request in desk.model.requests("observer")[observed:] for _, _, text in request.sources]
    assert [text for text in again if FACTS[0] in text or MEMORY in text] == []
    assert verified(desk, session_id) == 2


def test_a_probe_arrives_once_and_adds_no_turn_and_a_killed_bridge_stops_nothing(desk, claude):
    session_id = str(uuid.uuid4())
    session = desk.client.session(session_id)

    def when_raised(_):
        until(lambda: desk.model.requests("contemplator") and session.probes())
        return bash("sleep 0.5")

    def killing(_):
        kill_ours(claude)
        return bash("echo after the kill")

    desk.script(
        agent=in_turn(bash("true"), when_raised, killing, Reply("Done.")),
        contemplator=in_turn(probe_about("alpha", "PROBE"), call("no_intervention")),
    )
    claude.settings(observe_after_tokens=1)
    assert claude.say("alpha", "--session-id", session_id)["result"] == "Done."
    claude.say("More.", "--resume", session_id)
    assert [request.text.count("PROBE") for request in desk.agent_requests()] == [0, 0, 1, 1, 1]
    assert [probe.delivered for probe in session.probes()] == [True]
    assert session.search_conversation("after the kill")
    assert not any(PROBE_LEAD in request.text for request in desk.model.requests("observer"))


def test_guards_block_and_warn(desk, claude):
    claude.settings(model="none")
    claude.say('/om remember --block "touch forbidden" Never make that file.')
    claude.say('/om remember --warn "touch risky" Mind that file.')
    desk.script(agent=in_turn(bash("touch forbidden"), bash("touch risky"), Reply("Done.")))
    claude.say("Go.")
    first, blocked, warned = desk.agent_requests()
    assert (not (desk.project / "forbidden").exists(), (desk.project / "risky").exists()) == (True, True)
    assert blocked.text.count("Never make that file.") == first.text.count("Never make that file.") + 1
    assert warned.text.count("Mind that file.") == first.text.count("Mind that file.") + 1


def test_what_is_said_while_off_is_never_stored(desk, claude):
    assert "is off for this project" in claude.say("/om off project")["result"]
    secret = claude.say("A secret.")["session_id"]
    claude.say("/om on project")
    claude.say("More.", "--resume", secret)
    fork = claude.say("More.", "--resume", secret, "--fork-session")["session_id"]
    fresh = claude.say("Hello.")["session_id"]
    assert [name in desk.client.sessions() for name in (secret, fork, fresh)] == [False, False, True]
    assert [text for request in desk.model.requests("observer") for _, _, text in request.sources] == [
        "Hello.",
        "Understood.",
    ]
