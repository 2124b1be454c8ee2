import json
import secrets

import pytest

from contemplator import BadInput
from contemplator.core.intake import memories
from contemplator.formats import known
from contemplator.formats.pi import mirror, reader
from contemplator.operations import transfer
from contemplator_events.types.results import ObservationsRecorded
from tests.support.processes import command
from tests.support.sessions import pi_custom, pi_facts, pi_file, pi_message, pi_text


@pytest.fixture
def file(tmp_path):
    return tmp_path / "session.jsonl"


def texts(session):
    return [memory.text for memory in session.memories()]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: ("\n \n" + text.replace("\n", "\n\n")).encode(),
        lambda text: text.rstrip().encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(client, file, save, caplog):
    file.write_bytes(save(pi_text(pi_facts(1))))
    assert texts(client.ingest(file)) == ["FACT_000 is 7000.", "Understood."]
    assert not caplog.text


def test_every_kind_of_conversation_is_read_and_the_rest_linked_through(client, file):
    def shell(id, parent, command, **more):
        return pi_message(id, parent, "bashExecution", "", command=command, output="out", exitCode=0, **more)

    image = {"type": "image", "mimeType": "image/png", "data": "QUJD" * 1000}
    entries = [
        pi_message("a", None, "system", "SYSTEM"),
        pi_message("b", "a", "user", "", content=[{"type": "text", "text": "look \ud83d"}, image]),
        pi_message(
            "c",
            "b",
            "assistant",
            "",
            content=[{"type": "toolCall", "id": "1", "name": "ls", "arguments": {}}],
        ),
        {"type": "usage", "id": "d", "parentId": "c"},
        pi_message("e", "d", "toolResult", "listing", toolName="ls", toolCallId="1"),
        {"type": "from_the_future", "id": "f", "parentId": "e"},
        shell("g", "f", "pwd"),
        shell("h", "g", "cat HIDDEN", excludeFromContext=True),
        {"type": "custom_message", "id": "i", "parentId": "h", "customType": "other", "content": "a hint"},
        {
            "type": "custom_message",
            "id": "j",
            "parentId": "i",
            "customType": "om.contemplator.probe",
            "content": "OURS",
        },
        pi_message("k", "j", "hookMessage", "an old hook"),
        {"type": "branch_summary", "id": "l", "parentId": "k", "summary": "a branch"},
        {"type": "label", "id": "m", "parentId": "l"},
    ]
    session = client.ingest(pi_file(file, entries))
    assert texts(session) == [
        "look \ufffd [image: image/png]", "ls → listing", "the user ran pwd → out", "a hint", "an old hook", "a branch",
    ]  # fmt: skip
    assert session.search_conversation("HIDDEN SYSTEM OURS") == []


def test_a_20_megabyte_result_is_kept_whole(client, file):
    output = "".join(f"line {number} of a very long log\n" for number in range(700_000)) + "NEEDLE"
    session = client.ingest(pi_file(file, [pi_message("a", None, "toolResult", output, toolName="bash")]))
    assert len(output) > 20_000_000
    assert len(session.render()) < 2000
    assert session.recall("a").sources[0].text == output
    assert session.search_conversation("needle")[0].id == "a"


@pytest.mark.parametrize("version", [1, 3])
def test_a_grown_file_adds_only_what_is_new(client, file, version, caplog):
    entries = pi_facts(5)
    if version == 1:
        entries = [
            {name: value for name, value in entry.items() if name not in ("id", "parentId")}
            for entry in entries
        ]
    whole = pi_text(entries, version=version)
    file.write_text(whole[: whole.index("FACT_003")])
    before = client.ingest(file).memories()
    assert "last line (8), which is torn" in caplog.text
    file.write_text(whole)
    session = client.ingest(file)
    assert session.memories()[:6] == before
    assert session.status()["entries"] == 10


def test_a_damaged_line_costs_only_itself(client, file, caplog):
    lines = pi_text(pi_facts(2)).splitlines()
    file.write_text("\n".join([*lines[:2], lines[2][:30], *lines[3:]]))
    assert texts(client.ingest(file)) == ["FACT_000 is 7000.", "FACT_001 is 7001.", "Understood."]
    assert "damaged lines: 3" in caplog.text


def test_the_leaf_is_the_files_last_entry(client, file):
    entries = [*pi_facts(2), {"type": "label", "id": "z", "parentId": "00000001"}]
    assert texts(client.ingest(pi_file(file, entries))) == ["FACT_000 is 7000.", "Understood."]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("# A heading\n", "not a Pi session"),
        ('{"type": "message"}\n', "not a Pi session"),
        ("[" * 100_000, "not a Pi session"),
        (pi_text([], version=4), "upgrade"),
        (
            pi_text([*pi_facts(1), pi_message("a", "b", "user", "x"), pi_message("b", "a", "user", "y")]),
            "parent cycle",
        ),
        (pi_text(pi_facts(1)) + pi_text([], id="other"), "second session"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_refused_and_nothing_is_stored(client, file, text, message):
    file.write_text(text)
    with pytest.raises(BadInput, match=message):
        client.ingest(file)
    assert client.sessions() == []


def test_a_file_past_the_limit_is_refused_unread_but_its_header_can_be_read(client, file):
    with pi_file(file, []).open("ab") as sparse:
        sparse.truncate(2 << 30)
    with pytest.raises(BadInput, match="limit of 1,024 MiB"):
        client.ingest(file)
    assert reader.read_header(file)["type"] == "session"


def imported():
    def observation(number, source):
        return {"id": f"{number:012}", "content": f"Observation {number}", "sourceEntryIds": [source]}

    recorded = [observation(1, "00000000"), observation(2, "00000001"), observation(3, "00000003"), {"id": 5}]
    summary = {"id": "a" * 12, "content": "Summary", "consumedMemoryIds": [f"{1:012}", f"{2:012}"]}
    reflection = {"id": "b" * 12, "content": "Reflection", "supportingObservationIds": [f"{3:012}"]}
    return [
        *pi_facts(2),
        pi_custom(
            "a",
            "00000003",
            "om.observations.recorded",
            {"observations": recorded, "coversUpToId": "00000003"},
        ),
        pi_custom("b", "a", "om.summarizer.commit", {"summaries": [summary], "coversUpToId": "00000001"}),
        pi_custom("c", "b", "om.reflections.recorded", {"reflections": [reflection]}),
        pi_custom("d", "c", "om.observations.dropped", {"observationIds": [f"{3:012}"]}),
        pi_custom("e", "d", "om.settings", {"observeAfterTokens": 777}),
    ]


def test_other_tools_memory_is_imported_with_its_ids(client, file, caplog):
    session = client.ingest(pi_file(file, imported()))
    active = [memory.text for memory in session.memories() if memory.state == "active"]
    assert active == ["Summary", "FACT_001 is 7001.", "Reflection"]
    assert [source.id for source in session.recall("a" * 12).sources] == ["00000000", "00000001"]
    assert session.status()["backlog"] == {"entries": 0, "tokens": 0, "threshold": 777}
    assert "malformed memory" in caplog.text
    assert client.ingest(file).status()["events"] == session.status()["events"]


@pytest.mark.parametrize("name", ["compact", "review"])
def test_real_files_of_the_original_keep_every_memory(client, data, name):
    file = data / f"om-sessions/{name}.jsonl"
    records = [json.loads(line).get("data", {}) for line in file.read_text().splitlines()]
    ids = {
        memory["id"]
        for record in records
        for memory in record.get("observations", []) + record.get("summaries", [])
    }
    ids |= {record["result"]["id"] for record in records if "result" in record}
    assert ids
    assert ids <= {memory.id for memory in client.ingest(file).memories()}


def test_a_misspelt_role_gets_a_warning(client, file, caplog):
    pi_file(file, [pi_message("a", None, "user", "kept"), pi_message("b", "a", "asistant", "lost")])
    client.ingest(file)
    assert "unknown role were skipped (1): 'asistant'" in caplog.text


@pytest.mark.parametrize(("encoding", "read_as"), [("utf-16", "café"), ("cp1252", "caf\ufffd")])
def test_every_command_reads_an_encoding_alike(client, env, redis_server, file, encoding, read_as):
    text = pi_text([pi_message("a", None, "user", "The XXXX opens.")])
    file.write_text(text)
    log = client._connection.log
    export = b"".join(transfer.export(log, [f"session:{client.ingest(file).id}"])).decode()
    for name, content in {"ingest": text, "replay": export, "import": export}.items():
        file.write_bytes(content.replace("XXXX", "café").encode(encoding))
        own = env | {
            "CONTEMPLATOR_REDIS_URL": redis_server.url,
            "CONTEMPLATOR_KEY_PREFIX": secrets.token_hex(4),
        }
        done = command(name, file, env=own)
        assert done.stderr.count(f"warning: {file}: bytes that are not Unicode") == (encoding == "cp1252")
        assert read_as in (command("view", "s1", env=own) if name == "import" else done).stdout


def test_a_replacement_character_of_the_file_itself_gets_no_warning(client, file, caplog):
    file.write_text(pi_text(pi_facts(1)).replace("FACT", "\ufffd"), "utf-8")
    assert "\ufffd_000" in client.ingest(file).render()
    assert not caplog.text


@pytest.mark.parametrize("name", ["ingest", "import", "replay", "redact"])
def test_four_gigabytes_are_refused_with_the_limit(env, file, name):
    with file.open("w+b") as sparse:
        sparse.truncate(4 << 30)
        done = command(name, "-" if name == "redact" else file, env=env, stdin=sparse, check=False)
    assert (done.returncode, "than the limit of" in done.stderr) == (1, True)


def test_a_mirrored_event_keeps_its_key_when_cleaning_finds_more_than_its_writer_did(client, file):
    said = pi_message("a", None, "user", "Note the password.")
    session = client.ingest(pi_file(file, [said]))
    found = memories.record("observation", "It is DB_PASS=notreal42 now.", 0, sources=("a",))
    event = ObservationsRecorded(anchor="a", covers=("a",), observations=[found])
    session._stream.publish([event])
    pi_file(file, [said, pi_custom("b", "a", mirror.CUSTOM_TYPE, mirror.write(event))])
    cleaned = known.read(file, pytest.fail).items[-1]
    assert (cleaned.observations[0].text, cleaned.key()) == ("It is DB_PASS=[redacted] now.", event.key())
    with client.ingest(file)._stream.read() as ledger:
        assert len(ledger.results) == 1
