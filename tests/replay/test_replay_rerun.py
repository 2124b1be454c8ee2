"""`rerun`: the same conversation in a new session, under other settings."""

import json

import pytest

from contemplator.core.settings import Settings
from contemplator.replay.rerun import Rerun, choices
from contemplator_events.errors import BadInput
from contemplator_events.types.conversation import SessionConfigured
from contemplator_events.types.results import SettingsChanged
from tests.replay.test_replay import recorded
from tests.replay.test_replay_why import recording_of
from tests.support.processes import command
from tests.support.scripts import agents, observe_one_in_five
from tests.support.sessions import Chat, History
from tests.workers.test_second_opinion import looping, turn


@pytest.fixture
def rerun(env, redis_server):
    env = env | {"CONTEMPLATOR_REDIS_URL": redis_server.url}
    return lambda *arguments, **options: command("rerun", *arguments, env=env, **options)


def test_another_model_gets_the_same_tree_and_none_of_the_memory(with_model, models, connect, rerun):
    parent, first = with_model(agents())
    turn(parent, Chat().facts(5))
    session = parent.fork(f"{parent.id}-fork")
    turn(session, Chat("e10", "b").user("A secret detour."))
    session.forget(recording_of(session).ledger().nodes["b1"].entry.digest)
    turn(session, Chat("e10", "c").user("The way on.").agent("Fine."))
    session.move("b1")
    before, asked, second = (
        recording_of(session),
        len(first.requests()),
        models.add(agents(observer=observe_one_in_five)),
    )

    data = json.loads(rerun(session.id, "--model", second.name, "--set", "modelWindow=9k", "--json").stdout)
    old, new = before.ledger(), recording_of(connect().session(data["rerun"]["id"])).ledger()
    assert (recording_of(session).events, len(first.requests())) == (before.events, asked)
    assert [node.entry for node in new.nodes.values()] == [node.entry for node in old.nodes.values()]
    assert (new.leaf.id, new.opened.parent, new.opened.cwd) == ("b1", "", "")
    assert data["rerun"]["settings"] == {"model": second.name, "model_window": 9000}
    assert [data[side]["counts"]["observations"] for side in ("original", "rerun")] == [11, 2]
    assert data["rerun"]["spend"]["calls"] == len(second.requests())
    assert not any("detour" in request.text for request in second.requests())


def test_stepwise_work_is_done_on_a_branch_before_it_is_left(connect, fleet, rerun):
    session = connect(passive=True).session("looped")
    session.publish(looping(Chat().user("Fix it.")).entries)
    session.move("e1")
    session.publish(Chat("e1", "b").agent("Another way.").entries)
    session.move("e7")
    printed = rerun("looped", "--stepwise", "--set", "passive=", "--name", "again").stdout
    assert ["probes", "0", "1"] in [line.split() for line in printed.splitlines()]
    new = recording_of(connect().session("again")).ledger()
    assert [probe.delivered for probe in connect().session("again").probes()] == [True]
    assert new.results[-1].position < new.nodes["b1"].position
    assert "already a session 'looped'" in rerun("looped", "--name", "looped", check=False).stderr


def test_the_originals_settings_hold_unless_the_user_chose_others():
    history = History(Chat().user("Hello."))
    values = {"model": "a", "observer_model": "b", "relay": True, "agent_window": 8000, "agent_max_turns": 3}
    history.add(SessionConfigured(values=values))
    history.add(SettingsChanged(anchor="e1", at=0, values={"model": "c", "probe_cooldown_turns": 2}))
    same = Rerun.of(recorded(history), Settings(), {})
    assert same.settings.to_stored() == {name: values[name] for name in values if name != "relay"}
    other = Rerun.of(recorded(history), Settings(agent_max_turns=5, model="d"), choices("e", []))
    assert other.settings.to_stored() == {"model": "e", "agent_window": 8000, "agent_max_turns": 5}
    assert other.items[-1].values == {"probe_cooldown_turns": 2}


@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        ("passive", "NAME=VALUE"),
        ("agent_max_turns=0", "greater than 0"),
        ("api_base=elsewhere", "only from the environment"),
        ("relay=true", "no Pi"),
    ],
)
def test_a_wrong_setting_is_refused(assignment, cause):
    with pytest.raises(BadInput, match=cause):
        choices(None, [assignment])
