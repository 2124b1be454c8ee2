"""What a program publishes: beside other clients, in private, and by mistake."""

import secrets
from datetime import UTC, datetime, timedelta, timezone

import pydantic
import pytest

from contemplator import BadInput, Entry, ToolCall
from tests.support.sessions import Chat, pi_facts, pi_file


def test_a_client_that_publishes_after_another_sets_its_own_model_and_counts_only_what_is_new(connect):
    prefix, entries = secrets.token_hex(4), Chat().facts(2).entries
    ours, theirs = (connect(key_prefix=prefix, model=name).session("s") for name in ("none", "openai/unused"))
    assert ours.publish(entries[:1]) == 1
    assert theirs.publish(entries[:3]) == 2
    assert ours.publish(entries) == 1
    with theirs._stream.read() as ledger:
        assert ledger.settings(ledger.current()).model == "none"


def test_without_capture_no_session_is_offered_to_the_dreamer(connect, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    prefix = secrets.token_hex(4)
    usual, private = connect(key_prefix=prefix), connect(key_prefix=prefix, project_capture=False)
    usual.session("usual").publish(Chat().facts(1).entries)
    private.session("published").publish(Chat().facts(1).entries)
    private.ingest(pi_file(tmp_path / "s.jsonl", pi_facts(1), cwd=str(tmp_path)))
    private.session("usual").fork("forked")
    usual.session("published").fork("fork-of-private")
    project = usual._connection.project_at(tmp_path)
    assert project.sessions_to_offer() == ["usual"]


def test_a_well_formed_conversation_gets_no_warning_however_often_it_is_published(session, caplog):
    entries = Chat().facts(2).user("DB_PASS=notreal42").entries
    assert (session.publish(entries), session.publish(entries)) == (5, 0)
    session.move(None)
    session.publish(Chat(prefix="again").facts(1).entries)
    assert not caplog.text


def test_entries_with_no_parent_get_a_warning(session, caplog):
    assert session.publish([Entry(id=name, role="user", text=name) for name in "abc"]) == 3
    assert "no parent start a new branch, which hides all before them (b, c)" in caplog.text


def test_a_known_id_with_another_text_gets_a_warning(session, caplog):
    session.publish(Chat().user("first").entries)
    assert session.publish(Chat().user("second").entries) == 0
    assert caplog.text.count("reuse an id with another text were passed over (e1)") == 1


@pytest.mark.parametrize("caught_as", [BadInput, pydantic.ValidationError])
def test_a_wrong_field_is_named_in_one_line(caught_as):
    with pytest.raises(caught_as, match=r"^entry 'a' is wrong: role: .*'context'$"):
        Entry(id="a", role="system")


@pytest.mark.parametrize(
    "time",
    [
        datetime.min,
        datetime.min.replace(tzinfo=timezone(timedelta(hours=5))),
        datetime.max.replace(tzinfo=UTC),
        datetime.max.replace(tzinfo=timezone(timedelta(hours=-5))),
    ],
)
def test_a_time_at_the_end_of_the_calendar_gets_a_warning_and_renders(session, caplog, time):
    session.publish([Entry(id="a", role="user", text="the plum orchard", time=time)])
    assert "time out of range" in caplog.text
    assert "the plum orchard" in session.render()


def test_an_infinite_argument_gets_a_warning_and_reads_the_same_for_every_client(connect, caplog):
    prefix = secrets.token_hex(4)
    call = ToolCall(id="c", name="measure", arguments={"limit": [float("inf"), float("nan")]})
    writer, reader = (connect(key_prefix=prefix).session("s") for _ in range(2))
    writer.publish([Entry(id="a", role="assistant", calls=[call])])
    assert "infinite or NaN" in caplog.text
    assert writer.render() == reader.render()
    assert "Infinity" in str(reader.recall("a"))
