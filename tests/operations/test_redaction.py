"""Erasing a text, and deleting a session."""

import json
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from contemplator import BadInput
from contemplator.core.intake import memories
from contemplator.core.text.lines import clip, shorten
from contemplator.operations import archiving, deletion, redaction
from contemplator_events import codec
from contemplator_events.erasure import Eraser, Fingerprint
from contemplator_events.types.results import ObservationsRecorded
from tests.operations.test_transfer import S, exported, load
from tests.support.model_server import Reply
from tests.support.processes import command
from tests.support.scripts import agents, in_turn, observe_each
from tests.support.sessions import Chat, pi_file, pi_message

SECRET = "plum-Orchard-4711"


def stored(client):
    log = client._connection.backend.log
    return exported(log, *log.names()).decode()


def holding(folder, text):
    return [path for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def redact(client, text=SECRET, **options):
    return redaction.redact(client._connection.backend, text, **options)


def observation(text, source="e1"):
    record = memories.record("observation", text, 0, sources=(source,))
    return ObservationsRecorded(anchor=source, covers=(source,), observations=[record])


@given(st.text("abü \n", min_size=1, max_size=12), st.text("abü \n"), st.text("abü \n"))
def test_a_fingerprint_finds_its_text_anywhere(text, before, after):
    eraser = Eraser([Fingerprint.parse(bytes(Fingerprint.of(f"<{text}>".encode())))])
    assert eraser.text(f"{before}<{text}>{after}<{text}") == f"{before}[redacted]{after}<{text}"


def test_afterwards_no_byte_of_the_data_folder_holds_it(env, tmp_path):
    files = {
        name: pi_file(
            tmp_path / f"{name}.jsonl", [pi_message("a", None, "user", f"Use {text} here.")], id=name
        )
        for name, text in {"live": SECRET, "archived": SECRET, "returned": SECRET, "clean": "care"}.items()
    }
    command("ingest", *files.values(), env=env)
    command("archive", "archived", "returned", env=env)
    command("view", "returned", env=env)
    (tmp_path / "home/logs/workers.log").write_text(f"the provider said: bad input {SECRET}\n")
    assert len(holding(tmp_path / "home", SECRET)) == 4  # the append-only file, two archives and the log

    done = command("redact", "--json", input=SECRET + "\n", env=env)
    assert holding(tmp_path / "home", SECRET) == []
    assert SECRET not in done.stdout + done.stderr
    assert json.loads(done.stdout)["pi_files"] == sorted(
        str(files[name]) for name in files if name != "clean"
    )

    command("stop", env=env)
    again = pi_file(tmp_path / "again.jsonl", [pi_message("b", None, "user", f"Use {SECRET} here.")])
    printed = command("ingest", files["archived"], again, env=env).stdout
    memories = printed.split("# Memory of this session")[1:]
    assert ["user: Use [redacted] here." in memory for memory in memories] == [True, True]
    assert holding(tmp_path / "home", SECRET) == []


def test_ids_stay_and_every_copy_goes(session, client):
    text = 'first "plum" line\n  second Örchard line'
    chat = Chat().user(f"see {text}").tool("bash", json.dumps(text), command=text, env={text: [text]})
    session.publish(chat.entries)
    session._stream.publish([observation(f"The user said {text}")])
    session.fork("fork")
    log, ids = client._connection.backend.log, [memory.id for memory in session.memories()]
    assert session.search("plum")
    epoch = log.read(S).epoch
    assert redact(client, text, dry_run=True).streams == {S: 4, "session:fork": 4}
    assert "plum" in stored(client)

    redact(client, text)
    assert "plum" not in stored(client)
    assert session.search("plum") == session.search_conversation("plum") == []
    assert [memory.id for memory in session.memories()] == ids
    assert log.read(S).epoch != epoch
    notice = codec.decode(log.read(S).events[-1])
    assert (notice.type, notice.first_position) == ("text_redacted", 3)
    assert redact(client, text).streams == {}


def test_the_pieces_that_shortening_left_go_too(client, session):
    text = "-".join(f"plum{number}" for number in range(60))
    session.publish(Chat().user(text).entries)
    session._stream.publish([observation(f"Ran {shorten(text, 100)} and saw {clip(text, 90)}.")])
    redact(client, text)
    assert "plum" not in stored(client)


def test_it_goes_from_model_replies_and_the_session_carries_on(own_fleet, connect, models):
    model = models.add(agents(observer=in_turn(Reply(f"I saw {SECRET}"), observe_each)))
    own_fleet()
    client = connect(key_prefix=own_fleet.prefix, model=model.name)
    session, chat = client.session("s"), Chat().user(f"Use {SECRET}.").user("And then stop.")
    session.publish(chat.entries[:1])
    session.wait(60)
    assert f"I saw {SECRET}" in stored(client)
    redact(client)
    session.publish(chat.entries)
    session.wait(60)
    assert "Noted: And then stop." in session.render()
    assert SECRET not in stored(client) + model.requests()[-1].text


def test_it_goes_from_project_notes_and_their_files_do_not_bring_it_back(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    project = client.project(".")
    project.remember(f"Log in with {SECRET} first.")
    assert redact(client).pi_files == list(map(str, holding(tmp_path / ".pi", SECRET))) != []
    assert [note.text for note in project.notes()] == ["Log in with [redacted] first."]
    assert project.remember(f"Never print {SECRET}.").text == "Never print [redacted]."
    assert SECRET not in stored(client)
    assert holding(tmp_path / ".pi", SECRET) == []


def test_it_is_not_taken_in_again(connect, client, session):
    session.publish(Chat().user(f"Use {SECRET}.").entries)
    mirrored = observation(f"The key is {SECRET}")
    session._stream.publish([mirrored])
    backup = exported(client._connection.backend.log, S)
    redact(
        connect(key_prefix=client._connection.backend.store.prefix)
    )  # by another client, unknown to this one

    length = client._connection.backend.log.read(S).length
    session._stream.publish([mirrored])
    assert client._connection.backend.log.read(S).length == length
    session.publish(Chat("e1", "n").user(f"Again {SECRET}!").entries)
    session.publish(Chat("n1", "m").user(f"Warm {SECRET}!").entries)
    assert load(client, backup.replace(b"session:s", b"session:copy"))[0].redacted
    assert "Warm [redacted]!" in session.render()
    assert SECRET not in stored(client) + session.render()


@pytest.mark.parametrize("redactions", [0, 1])
def test_a_warm_publish_is_one_round_trip(client, session, monkeypatch, redactions):
    entries, store, commands = Chat().facts(1).entries, client._connection.backend.store, []
    if redactions:
        redact(client)
    session.publish(entries[:1])
    run = store.run
    monkeypatch.setattr(store, "run", lambda command: commands.append(command) or run(command))
    session.publish(entries[1:])
    assert len(commands) == 1


def test_no_append_is_lost_while_a_stream_is_rewritten(client, session):
    chat = Chat()
    for number in range(300):
        chat.user(f"{number} {SECRET}")
    session.publish(chat.entries[:100])
    writer = threading.Thread(target=lambda: [session.publish([entry]) for entry in chat.entries[100:]])
    writer.start()
    redact(client)
    writer.join()
    assert [memory.text for memory in session.memories()] == [f"{n} [redacted]" for n in range(300)]


def test_a_word_of_the_format_is_erased_only_from_the_text(client, session):
    session.publish(Chat().agent("I am your assistant.").entries)
    redact(client, "assistant")
    assert "agent: I am your [redacted]." in session.render()


@pytest.mark.parametrize("text", ["", "abc", " \n  \n  ", "redacted"])
def test_a_text_that_would_erase_too_much_is_refused(client, text):
    with pytest.raises(BadInput):
        redact(client, text)


def test_an_archive_out_of_reach_is_reported(connect, client, session, tmp_path):
    session.publish(Chat().user(SECRET).entries)
    elsewhere = connect(
        key_prefix=client._connection.backend.store.prefix, archive_dir=tmp_path / "elsewhere"
    )
    archiving.archive(elsewhere._connection.backend.log, S)
    assert "session:s is archived" in redact(client).remaining[0]
    assert redact(elsewhere).remaining == holding(tmp_path / "elsewhere", SECRET) == []


def test_a_deleted_session_is_gone_until_it_is_readmitted(env, tmp_path):
    file = pi_file(tmp_path / "s.jsonl", [pi_message("a", None, "user", SECRET)])
    command("ingest", file, env=env)
    command("archive", "s1", env=env)
    assert "--yes" in command("delete", "s1", input="", env=env, check=False).stderr
    assert str(file) in command("delete", "s1", "--yes", env=env).stdout
    assert "contemplator readmit s1" in command("ingest", file, env=env, check=False).stderr
    assert holding(tmp_path / "home", SECRET) == []
    command("readmit", "s1", env=env)
    assert SECRET in command("ingest", file, env=env).stdout


@pytest.mark.parametrize("keep_forks", [False, True])
def test_deleting_a_session_erases_what_its_forks_copied(client, session, keep_forks):
    session.publish(Chat().user(SECRET).tool("bash", "done", command=SECRET).entries)
    session._stream.publish([observation(f"The user said {SECRET}")])
    fork = session.fork("fork")
    fork.publish(Chat("e3", "own").user("The fork's own words.").entries)
    fork.fork("grandchild")
    backup = exported(client._connection.backend.log, S)
    deletion.delete(client._connection.backend, "s", keep_forks=keep_forks)
    assert (SECRET in stored(client)) == keep_forks
    assert sorted(client.sessions()) == ["fork", "grandchild"]
    assert "The fork's own words." in fork.render()
    for comeback in (
        lambda: session.publish(Chat("e3", "n").user("x").entries),
        lambda: load(client, backup),
    ):
        with pytest.raises(BadInput):
            comeback()
