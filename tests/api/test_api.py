import secrets

import pytest

import contemplator
from contemplator import BadInput, Entry, NotFound
from tests.support.sessions import Chat


def test_publishing_twice_changes_nothing(session):
    entries = Chat().facts(3).entries
    assert session.publish(entries) == 6
    events = session.status()["events"]
    assert session.publish(entries[:2]) == 0
    assert (session.status()["events"], session.status()["leaf"]) == (events, "e6")


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (Entry(id="x", parent="nobody", role="user"), "parent 'nobody'"),
        (Entry(id="x", parent="x", role="user"), "parent 'x'"),
        (Entry(id="two words", role="user"), "cannot be an entry id"),
        ({"id": "x"}, "list of contemplator.Entry"),
    ],
)
def test_one_bad_entry_stores_nothing(client, session, bad, message):
    with pytest.raises(BadInput, match=message):
        session.publish([*Chat().user("fine").entries, bad])
    assert client.sessions() == []


def test_an_entry_past_the_limit_is_refused(session):
    with pytest.raises(BadInput, match="the limit is 64,000,000"):
        session.publish([Entry(id="e", role="tool", text="x" * 64_000_001)])


def test_a_lone_surrogate_is_replaced(session):
    session.publish([Entry(id="e", role="user", text="half \ud83d emoji")])
    assert "half \ufffd emoji" in session.render()


def test_moving_in_the_tree_changes_the_memory_but_not_a_retraction(session):
    session.publish(Chat().user("root").user("left").entries + Chat("e1", "f").user("right").entries)
    session.forget(session.search("root")[0].id)
    session.move("e2")
    assert [memory.text for memory in session.memories()] == ["left"]
    assert "right" in session.render("f1")
    assert "right" in session.render_abandoned("f1")
    with pytest.raises(NotFound):
        session.move("nowhere")


def test_two_clients_can_write_one_session_in_turn(connect):
    prefix, entries = secrets.token_hex(4), Chat().facts(4).entries
    sessions = [connect(key_prefix=prefix).session("s") for _ in range(2)]
    for number, entry in enumerate(entries):
        assert sessions[number % 2].publish([entry]) == 1
    assert sessions[0].render() == sessions[1].render()
    assert len(sessions[0].memories()) == 8


def test_a_cached_ledger_notices_that_its_stream_was_rebuilt(client, session):
    session.publish(Chat().user("old").entries)
    store = client._connection.backend.store
    store.redis.delete(*store.redis.keys(store.key("*")))
    with pytest.raises(BadInput, match="parent"):
        session.publish(Chat("e1", "f").user("orphan").entries)
    session.publish(Chat().user("new").entries)
    assert [memory.text for memory in session.memories()] == ["new"]


def test_a_warm_read_fetches_only_new_events(client, session):
    session.publish(Chat().facts(200).entries)
    fetched, read = [], client._connection.backend.log.read
    client._connection.backend.log.read = lambda *args: fetched.append(read(*args)) or fetched[-1]
    session.publish(Chat("e400", "f").user("more").entries)
    assert "more" in session.render()
    assert sum(len(page.events) for page in fetched) <= 1


def test_waiting_ends_and_says_so_when_no_worker_runs(connect):
    session = connect(key_prefix=secrets.token_hex(4), model="openai/m").session("s")
    session.publish(Chat().facts(1).entries)
    with pytest.raises(TimeoutError, match="no worker is serving"):
        session.wait(timeout=0.2)


def test_settings_come_from_their_sources_in_order(tmp_path, monkeypatch, connect):
    (tmp_path / "config.toml").write_text(
        "observe_after_tokens = 1\nagent_max_turns = 1\nmodel_window = '8k'\n"
    )
    (tmp_path / "pi").mkdir()
    (tmp_path / "pi/settings.json").write_text(
        '{"observational-memory": {"observeAfterTokens": 2, "agentMaxTurns": 2}}'
    )
    monkeypatch.setenv("CONTEMPLATOR_AGENT_MAX_TURNS", "3")
    settings = connect()._connection.backend.settings
    assert (settings.model_window, settings.observe_after_tokens, settings.agent_max_turns) == (8000, 2, 3)
    assert connect(agent_max_turns=4)._connection.backend.settings.agent_max_turns == 4


def test_a_wrong_setting_is_named_with_its_source(monkeypatch):
    monkeypatch.setenv("CONTEMPLATOR_OBSERVE_AFTER_TOKENS", "lots")
    with pytest.raises(BadInput, match="CONTEMPLATOR_OBSERVE_AFTER_TOKENS"):
        contemplator.connect()


def test_pis_settings_cannot_choose_an_endpoint(tmp_path, connect, caplog):
    (tmp_path / "pi").mkdir()
    (tmp_path / "pi/settings.json").write_text(
        '{"observational-memory": {"apiBase": "http://127.0.0.1:1", "modle": 1}}'
    )
    assert connect()._connection.backend.settings.api_base is None
    assert "apiBase is read only from the environment" in caplog.text
    assert "did you mean model?" in caplog.text
