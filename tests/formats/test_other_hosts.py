"""Claude Code's and Codex's files."""

import json
import os

import pytest

from benchmarks.exam import transcript as exam
from contemplator import BadInput, Entry
from contemplator.formats import known, rows
from contemplator.formats.claude_code import converter as claude_code
from contemplator.formats.claude_code.messages import OUR_SUMMARY
from contemplator.formats.codex import converter as codex
from contemplator.hosts.plugins import off
from tests.support.processes import command


def write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def told(client, path):
    """Who said what on the branch, as it is stored."""
    with client.ingest(path)._stream.read() as ledger:
        return [(node.entry.author, node.entry.text) for node in ledger.current().path]


def row(uuid, parent, kind, content=None, message_id=None, **more):
    message = {"id": message_id or uuid, "role": kind, "content": content}
    fields = {"uuid": uuid, "parentUuid": parent, "type": kind, "sessionId": "c1", "cwd": "/p"}
    return fields | {"message": message} | more


def use(call_id, name="Bash"):
    return [{"type": "tool_use", "id": call_id, "name": name, "input": {"command": f"run {call_id}"}}]


def result(call_id, text):
    return [{"type": "tool_result", "tool_use_id": call_id, "content": text}]


CLAUDE = [
    {"type": "summary", "summary": "A title", "leafUuid": "elsewhere"},
    row("u1", None, "user", "<ide_opened_file>a.py</ide_opened_file>Never touch prod."),
    row("a1", "u1", "assistant", "Looking.", "m1"),
    row("a2", "a1", "assistant", use("x"), "m1"),
    row("a3", "a2", "assistant", use("y", "mcp__plugin_contemplator_memory__remember"), "m1"),
    row("r2", "a3", "user", result("y", "Stored.")),
    row("h", "r2", "attachment", attachment={"type": "hook_additional_context", "content": ["A probe."]}),
    row("r1", "a2", "user", result("x", "one")),
    row("side", None, "user", "A subagent's task.", isSidechain=True),
    row("a4", "r1", "assistant", "Done."),
    row("left", "a4", "user", "Rewound."),
    row("u2", "a4", "user", "Go on."),
    row("b", None, "system", subtype="compact_boundary", logicalParentUuid="u2",
        compactMetadata={"preservedMessages": {"uuids": ["u2"]}}),
    row("s", "b", "user", "The host's summary.", isCompactSummary=True),
    row("a5", "s", "assistant", "On."),
]  # fmt: skip


def item(kind, **payload):
    return {"timestamp": "2026-01-01T00:00:00Z", "type": kind, "payload": payload}


def message(role, text, **more):
    return item("response_item", type="message", role=role, content=[{"text": text}], **more)


def done(kind, **fields):
    return item("event_msg", type="item_completed", item={"type": kind, **fields})


def numbered(lines, start=0):
    return [line | {"ordinal": number} for number, line in enumerate(lines, start)]


HOOK = {"internal_chat_message_metadata_passthrough": {"content_item_kinds": ["hooks.additional_context"]}}
CODEX = numbered([
    item("session_meta", id="t1", cwd="/p"),
    message("user", "# AGENTS.md instructions for /p"),
    message("user", "Never touch prod."),
    done("UserMessage", content=[{"text": "Never touch prod."}]),
    message("assistant", "Looking."),
    item("response_item", type="custom_tool_call", name="exec", call_id="c", input="tools.exec_command()"),
    done("CommandExecution", id="e", command=["bash", "-lc", "make"], aggregated_output="no", exit_code=2),
    message("developer", "A probe.", **HOOK),
    item("response_item", type="custom_tool_call_output", call_id="c", output="Script completed"),
    message("assistant", "So far."),
    item("compacted", message="Another model wrote: So far."),
    message("assistant", "Done."),
    item("event_msg", type="task_complete"),
])  # fmt: skip
FAILED = ("tool", "no\n\nCommand exited with code 2")
CODEX_TOLD = [
    ("user", "Never touch prod."),
    ("agent", "Looking."),
    FAILED,
    ("us", "A probe."),
    ("agent", "Done."),
]


def test_claude_codes_parallel_calls_rewind_and_compaction_make_one_branch(client, tmp_path):
    path = write(tmp_path / "c1.jsonl", CLAUDE)
    assert told(client, path) == [
        ("user", "Never touch prod."), ("agent", "Looking."), ("us", "Stored."), ("us", "A probe."),
        ("tool", "one"), ("agent", "Done."), ("user", "Go on."), ("agent", "On."),
    ]  # fmt: skip
    assert "The host's summary." in [memory.text for memory in client.session("c1").memories()]
    examined = exam.load(path, whole=False)
    assert (examined.host_summary, examined.entries[-1].text[-5:]) == ("The host's summary.", "Done.")


@pytest.mark.parametrize(
    ("text", "more"),
    [
        ("A skill's text.", {"isMeta": True}),
        ("A task ended.", {"origin": {"kind": "task-notification"}}),
        ("A mod's words.", {"rowSource": "hook"}),
        ("A task.", {"isSidechain": True}),
        ("<command-name>/model</command-name>", {}),
        ("<local-command-stdout>Set.</local-command-stdout>", {}),
        ("<system-reminder>Be brief.</system-reminder>", {}),
        ("<bash-stdout>files</bash-stdout>", {}),
        ("[Request interrupted by user]", {}),
        ("This session is being continued from a previous conversation", {}),
    ],
)
def test_claude_codes_own_text_is_never_the_users(client, tmp_path, text, more):
    path = write(
        tmp_path / "c1.jsonl",
        [row("u", None, "user", text, **more), row("a", "u", "assistant", "Yes.", **more)],
    )
    authors = [author for author, _ in told(client, path)]
    assert ("user" not in authors, authors[-1]) == (True, "agent")


def test_our_own_compaction_and_the_rows_that_it_copies_are_not_taken_in_again(session):
    session.publish([Entry(id="e", role="user", text="Hello.")])
    assert session.render().startswith(OUR_SUMMARY)
    converter = claude_code.Converter()
    converter.convert(CLAUDE[:8])
    assert not converter.convert([
        row("b", None, "system", subtype="compact_boundary", logicalParentUuid="r1"),
        row("s", "b", "user", session.render(), rowSource="hook"),
        row("a2'", "s", "assistant", use("x"), "m1", copyOf="a2"),
        row("r1'", "a2", "user", result("x", "one"), copyOf="r1"),
    ])  # fmt: skip
    assert converter.last_dropped == rows.entry_id("u1")


@pytest.mark.parametrize("lines", [CLAUDE, CODEX])
def test_a_file_that_is_ingested_after_each_row_ends_as_one_that_is_ingested_whole(
    client, connect, tmp_path, lines
):
    for count in range(2, len(lines) + 1):
        grown = told(client, write(tmp_path / "s.jsonl", lines[:count]))
    assert grown == told(connect(key_prefix=tmp_path.name[-20:]), tmp_path / "s.jsonl")


@pytest.mark.parametrize(
    ("lines", "make"), [(CLAUDE, claude_code.Converter), (CODEX, lambda: codex.Converter({}))]
)
def test_a_converter_can_be_fed_row_by_row(tmp_path, lines, make):
    converter = make()
    items = [item for line in lines for item in converter.convert([line])] + converter.flush()
    assert items == known.read(write(tmp_path / "s.jsonl", lines), pytest.fail).items


def test_a_claude_code_fork_names_its_parent_and_shares_its_entries(tmp_path):
    parent = known.read(write(tmp_path / "c1.jsonl", CLAUDE), pytest.fail)
    fork = known.read(
        write(tmp_path / "c2.jsonl", [*CLAUDE, row("n", "a5", "user", "New.", sessionId="c2")]), pytest.fail
    )
    assert (fork.id, fork.opened.parent, fork.entries[:-1]) == ("c2", "c1", parent.entries)


@pytest.mark.parametrize(
    ("marked", "name", "lines"),
    [
        ("c1", "c1.jsonl", CLAUDE),
        ("c1", "c2.jsonl", [*CLAUDE, row("n", "a5", "user", "A fork.", sessionId="c2")]),
        ("c1", "c1/subagents/agent-1.jsonl", [CLAUDE[8]]),
        ("t1", "rollout-1-t1.jsonl", CODEX),
        ("t1", "rollout-1-t2.jsonl", [item("session_meta", id="t2", parent_thread_id="t1"), *CODEX[1:]]),
        (
            "t1",
            "rollout-1-t3.jsonl",
            [item("session_meta", id="t3", parent_thread_id="t2", session_id="t1"), *CODEX[1:]],
        ),
    ],
)
def test_a_session_that_was_turned_off_is_ingested_only_once_its_mark_is_gone(
    client, env, tmp_path, marked, name, lines
):
    path = write(tmp_path / name, lines)
    off.keep_off(marked)
    with pytest.raises(BadInput, match="was off for the session"):
        client.ingest(path)
    assert client.sessions() == []
    refusal = command("ingest", path, env=env, check=False).stderr
    os.remove(refusal.rpartition("remove ")[2].strip())
    assert [client.ingest(path).id] == client.sessions()


def test_a_codex_script_is_recorded_as_what_it_ran(client, tmp_path):
    path = write(tmp_path / "rollout-1-t1.jsonl", CODEX)
    assert told(client, path) == CODEX_TOLD
    assert known.read(path, pytest.fail).entries[1].calls[0].arguments == {"cmd": "make"}
    assert exam.load(path, whole=False).host_summary == "Another model wrote: So far."


@pytest.mark.parametrize(("thread", "name"), [("t2", "t2"), ("t1", "t1_new")])
def test_a_codex_fork_or_rewind_goes_on_from_the_file_that_it_points_to(
    client, tmp_path, caplog, thread, name
):
    base = write(tmp_path / "sessions/2026/01/01/rollout-1-t1.jsonl", CODEX)
    meta = item("session_meta", id=thread, history_base={"thread_id": "t1", "end_ordinal_exclusive": 9})
    lines = numbered([meta, done("UserMessage", content=[{"text": "Else."}])], 9)
    path = write(tmp_path / f"sessions/2026/01/02/rollout-2-{name}.jsonl", lines)
    client.ingest(base)
    assert told(client, path) == [*CODEX_TOLD[:4], ("user", "Else.")]
    base.unlink()
    client.ingest(path)
    assert "whose file is missing" in caplog.text


def test_codexs_older_layouts_are_read(client, tmp_path):
    output = json.dumps({"output": "no", "metadata": {"exit_code": 2}})
    said = [
        message("user", "<environment_context><cwd>/p</cwd></environment_context>"),
        message("user", "Build."),
        item(
            "response_item",
            type="function_call",
            name="shell",
            call_id="c",
            arguments='{"command": ["make"]}',
        ),
        item("response_item", type="function_call_output", call_id="c", output=output),
    ]
    first = [
        {"id": "t0", "timestamp": "2025-08-01T00:00:00Z", "instructions": None},
        *(line["payload"] for line in said),
    ]
    second = [
        item("session_meta", id="t1"), *said[:2], item("event_msg", type="user_message", message="Build."), *said[2:],
        item("event_msg", type="user_message", message="Undone."),
        item("event_msg", type="thread_rolled_back", num_turns=1),
    ]  # fmt: skip
    for lines in (first, second):
        assert told(client, write(tmp_path / "s.jsonl", lines)) == [("user", "Build."), ("agent", ""), FAILED]


@pytest.mark.parametrize("lines", [CLAUDE, CODEX])
@pytest.mark.parametrize("wrong", [None, 7, [{}], {"a": []}])
def test_a_value_of_the_wrong_type_reads_as_absent_or_is_refused(tmp_path, lines, wrong):
    def changed(value):
        yield wrong
        if isinstance(value, dict):
            yield from (value | {key: other} for key in value for other in changed(value[key]))
        elif isinstance(value, list) and value:
            yield from ([other] for other in changed(value[0]))

    for number, line in enumerate(lines):
        for other in changed(line):
            try:
                read = known.read(
                    write(tmp_path / "s.jsonl", [*lines[:number], other, *lines[number + 1 :]]), print
                )
            except BadInput:
                assert number == 0
            else:
                assert {entry.parent for entry in read.entries} <= {
                    None,
                    *(entry.id for entry in read.entries),
                }


def test_bare_ingest_takes_the_latest_conversation_of_any_host(env, tmp_path, redis_server):
    files = [
        write(tmp_path / "claude/projects/p/c1.jsonl", CLAUDE),
        write(tmp_path / "codex/sessions/2026/01/01/rollout-1-t1.jsonl", CODEX),
        write(tmp_path / "claude/projects/p/c1/subagents/agent-1.jsonl", [CLAUDE[8]]),
        write(tmp_path / "claude/projects/p/titles.jsonl", CLAUDE[:1]),
    ]
    for age, path in enumerate(files):
        os.utime(path, (age, age))
    assert known.latest_session_file() == files[1]
    files[0].touch()
    server = {"CONTEMPLATOR_REDIS_URL": redis_server.url, "CONTEMPLATOR_KEY_PREFIX": "bare-ingest"}
    assert "Never touch prod." in command("ingest", env=env | server).stdout


def test_every_sample_of_the_real_hosts_has_a_result_for_each_call_and_no_markup_from_the_user(data):
    paths = sorted((data / "hosts").rglob("*.jsonl"))
    assert paths
    for path in paths:
        entries = known.read(path, pytest.fail).entries
        calls = sorted(call.id for entry in entries for call in entry.calls)
        assert calls == sorted(entry.call_id for entry in entries if entry.role == "tool") != []
        assert not [entry for entry in entries if entry.role == "user" and "<" in entry.text]
