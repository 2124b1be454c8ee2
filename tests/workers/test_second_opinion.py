"""Signals, the contemplator and its guards, through real workers."""

import itertools
import json
import re

import pytest

from contemplator import Entry
from contemplator_events.types.conversation import SessionOpened
from tests.support.model_server import Reply, call, error
from tests.support.processes import ROOT, command, until
from tests.support.scripts import agents, in_turn, observe_each
from tests.support.sessions import Chat

EAGER = {"contemplator_min_turns": 1, "contemplator_min_new_observations": 1}
_prefixes = (f"t{number}-" for number in itertools.count())


def looping(chat, times=3, command="make test"):
    for _ in range(times):
        chat.tool("bash", "ImportError: no module named zebra", failed=True, command=command)
    return chat


def more(session):
    """A chat that goes on from the session's leaf."""
    return Chat(session.status()["leaf"], next(_prefixes))


def turn(session, chat):
    session.publish(chat.entries)
    session.wait(60)


def cite(request, words):
    return next(id for id, text in request.memories.items() if words in text)


def probe_about(words, question="Is that so"):
    return lambda request: call("send_probe", question=f"{question} [{cite(request, words)}]?")


def test_with_no_model_a_loop_becomes_one_signal_and_one_cited_question(connect, fleet):
    session = connect().session("plain")
    for entry in looping(Chat().user("Fix it."), times=8).entries:
        session.publish([entry])
        session.wait(30)
    [signal] = [memory for memory in session.memories() if memory.kind == "signal"]
    [probe] = session.probes()
    assert [source.id for source in session.recall(signal.id).sources] == [
        f"e{number}" for number in range(2, 8)
    ]
    assert f"[{signal.id}]" in probe.text
    assert probe.text.endswith("?")
    assert not probe.delivered


def test_a_repeat_that_the_user_asked_for_is_no_signal(session):
    chat = Chat()
    for _ in range(5):
        looping(chat.user("Again."), times=1)
    session.publish(chat.entries)
    assert {memory.kind for memory in session.memories()} == {"observation"}


def test_a_signal_wakes_the_observer_and_then_the_contemplator_at_once(with_model):
    session, model = with_model(agents(contemplator=probe_about("signal")))
    session.publish(looping(Chat()).entries)
    until(session.probes)
    assert [request.role for request in model.requests()] == ["observer", "contemplator"]
    assert "Noted: ImportError" in model.requests()[1].last


def test_a_signal_is_still_asked_about_when_the_model_is_down(with_model):
    session, _ = with_model(lambda _: error(401))
    turn(session, looping(Chat()))
    assert "looks like a loop" in session.probes()[0].text


def test_with_gates_set_it_waits_for_enough_turns_and_memories(with_model):
    session, model = with_model(agents(), contemplator_min_turns=10, contemplator_min_new_observations=8)
    turn(session, Chat().facts(9))
    assert model.requests("contemplator") == []
    turn(session, more(session).facts(1))
    turn(session, more(session).facts(5))
    assert len(model.requests("contemplator")) == 1
    assert session.probes() == []


def test_it_reads_memory_and_the_users_rules_but_never_the_transcript(with_model):
    def observe(request):
        found = [
            {"content": text if who == "user" else f"step {id}", "sourceEntryIds": [id]}
            | ({"relevance": "critical"} if "prod" in text else {})
            for id, who, text in request.sources
        ]
        return call("record_observations", observations=found)

    session, model = with_model(agents(observer=observe))
    turn(session, Chat().facts(20).user("Never touch prod."))
    for _ in range(6):
        turn(session, more(session).facts(20).tool("bash", "RAW OUTPUT", command="ls"))
    requests = model.requests("contemplator")
    assert all(
        "user: Never touch prod." in request.text and "RAW OUTPUT" not in request.text for request in requests
    )
    assert requests[-1].size < 1.1 * requests[2].size


def test_one_run_makes_one_intervention(with_model):
    def barrage(request):
        first, second = (f"Why [{cite(request, words)}]?" for words in ("alpha", "beta"))
        review = {"scope": "workflow", "evidence": first, "concern": "c", "review_focus": "f"}
        return Reply(
            calls=[
                ("send_probe", {"question": first}),
                ("send_probe", {"question": second}),
                ("request_review", review),
            ]
        )

    session, model = with_model(agents(contemplator=barrage), **EAGER)
    turn(session, Chat().agent("alpha").agent("beta"))
    assert len(session.probes()) == 1
    assert model.requests("reviewer") == []


@pytest.mark.parametrize(
    ("reply", "most"),
    [
        (call("search_memories", query="alpha"), 16),
        (Reply("Let me think about it."), 3),
        (call("send_probe", question="Why [0123456789ab]?"), 3),
        (call("send_probe", question="Why, with no citation?"), 3),
        (
            call(
                "request_review", scope="workflow", evidence="[0123456789ab]", concern="c", review_focus="f"
            ),
            3,
        ),
    ],
)
def test_a_wayward_model_is_stopped_and_nothing_reaches_the_agent(with_model, reply, most):
    session, model = with_model(agents(contemplator=lambda _: reply), **EAGER)
    turn(session, Chat().agent("alpha"))
    session.wait(30)
    assert len(model.requests("contemplator")) == most
    assert session.status()["stopped_runs"] == 1
    assert session.probes() == []


def test_a_memory_of_another_branch_cannot_be_cited(with_model):
    session, model = with_model(agents(), **EAGER)
    turn(session, Chat().agent("root").agent("left"))
    left = session.search("left")[0].id
    model.use(agents(contemplator=lambda _: call("send_probe", question=f"Why [{left}]?")))
    turn(session, Chat("e1", "f").agent("right"))
    assert "no memory" in model.requests("contemplator")[-1].last
    assert session.probes() == []


def test_the_cooldown_holds_back_a_second_probe(with_model):
    script = in_turn(probe_about("alpha"), probe_about("beta"), probe_about("gamma"))
    session, _ = with_model(agents(contemplator=script), **EAGER)
    turn(session, Chat().agent("alpha"))
    turn(session, more(session).agent("beta"))
    assert len(session.probes()) == 1
    turn(session, more(session).facts(8).agent("gamma"))
    assert len(session.probes()) == 2


def test_the_same_evidence_is_not_probed_twice_however_it_is_put(with_model):
    def through_a_summary(request):
        return call("send_probe", question=f"In other words, [{cite(request, 'summary')}]?")

    def both(request):
        return call("send_probe", question=f"Why [{cite(request, 'alpha')}, {cite(request, 'beta')}]?")

    def summarize(request):
        return call("summarize", summaries=[f"Both [{cite(request, 'alpha')}, {cite(request, 'beta')}]"])

    script = agents(
        contemplator=in_turn(both, probe_about("alpha", "Reworded"), through_a_summary), summarizer=summarize
    )
    session, model = with_model(script, probe_cooldown_turns=0, **EAGER)
    turn(session, Chat().agent("alpha").agent("beta"))
    turn(session, more(session).agent("gamma"))
    session.reflect()
    session.wait(30)
    turn(session, more(session).agent("delta"))
    assert len(model.requests("contemplator")) >= 3
    assert len(session.probes()) == 1


@pytest.fixture
def probed(with_model):
    session, model = with_model(
        agents(contemplator=in_turn(probe_about("guess"), call("no_intervention"))), **EAGER
    )
    turn(session, Chat().user("root").agent("a guess"))
    assert session.probes()[0].state == "pending"
    return session, model


def test_a_probe_is_dropped_when_its_evidence_is_retracted(probed):
    session, _ = probed
    session.forget(session.probes()[0].cites[0])
    assert session.deliver_probes() == []


def test_a_probe_is_dropped_when_its_evidence_is_superseded(probed):
    session, model = probed
    observation = {
        "content": "Not so.",
        "sourceEntryIds": ["x"],
        "supersedes": list(session.probes()[0].cites),
    }
    model.use(agents(observer=lambda _: call("record_observations", observations=[observation])))
    session.publish([Entry(id="x", parent="e2", role="user", text="No.")])
    session.wait(30)
    assert session.deliver_probes() == []


def test_a_probe_is_dropped_when_its_branch_is_left(probed):
    session, _ = probed
    session.move("e1")
    assert session.probes() == []
    session.move("e2")
    assert [probe.state for probe in session.probes()] == ["dropped"]


def test_a_pending_probe_survives_its_client_and_is_delivered_once(probed, connect):
    session, _ = probed
    again = connect().session(session.id)
    assert [probe.delivered for probe in again.deliver_probes()] == [True]
    assert session.deliver_probes() == []
    assert session.probes()[0].delivered


def test_the_next_run_sees_what_followed_its_probe(probed):
    session, model = probed
    session.deliver_probes()
    turn(session, more(session).agent("Good point, I checked."))
    request = model.requests("contemplator")[-1]
    assert "- probe: Is that so" in request.last
    assert f"What followed: {cite(request, 'Good point')}." in request.last
    turn(session, Chat("e1", "other").agent("elsewhere"))
    assert "Is that so" not in model.requests("contemplator")[-1].last


def test_switches_stop_their_roles(with_model):
    session, model = with_model(agents(), passive=True)
    turn(session, looping(Chat().facts(12)))
    assert model.requests() == session.probes() == []
    assert "signal" not in session.render()

    session, model = with_model(agents(), contemplator_enabled=False)
    turn(session, looping(Chat().facts(12)))
    assert {request.role for request in model.requests()} == {"observer"}
    assert session.probes() == []

    session, model = with_model(agents(observer=observe_each), reviewer_enabled=False)
    turn(session, Chat().facts(12))
    assert "review" not in str(model.requests("contemplator")[0].body).lower()


def test_a_stepwise_ingest_prints_the_probe_where_it_would_have_arrived(env):
    done = command("ingest", ROOT / "examples/looping-session.jsonl", "--stepwise", env=env)
    assert re.match(r"◆ probe after turn \d+ .*\nThis looks like a loop", done.stdout)
    assert "delivered" in command("view", "last", "probes", env=env).stdout


def test_the_contemplator_is_told_the_users_rules_for_the_project(connect, fleet, models, tmp_path):
    model = models.add(agents())
    client = connect(model=model.name, **EAGER)
    client.project(tmp_path).remember("Never edit the generated client.")
    stream = client._connection.session("with-rules")
    opened = stream.with_project(SessionOpened(at=0, cwd=str(tmp_path)))
    stream.publish(Chat().user("Fix the client.").agent("On it.").entries, opened=opened)
    client.session("with-rules").wait(60)
    [look] = [request for request in model.requests() if request.role == "contemplator"]
    assert "The project's rules:\\n- Never edit the generated client." in json.dumps(look.body)
