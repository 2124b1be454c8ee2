import asyncio
import secrets
import sys
from contextlib import closing

import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client

from contemplator import BadInput, Entry, ToolCall
from contemplator.engine import switch
from contemplator.hosts.mcp.calls import Calls
from contemplator_events.ids import random_id

CALL_ID = "toolu_" + "0" * 24


@pytest.fixture
def stored(connect, redis_server, monkeypatch, tmp_path):
    """Two sessions of the current folder's project, and a later one of another. Gives the settings to reach them."""
    prefix = secrets.token_hex(4)
    client = connect(key_prefix=prefix)
    for name, folder, call_id in (("older", "a", CALL_ID), ("latest", "a", random_id()), ("far", "b", "c")):
        (tmp_path / folder).mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / folder)
        call = ToolCall(id=call_id, name="mcp__contemplator__recall")
        client.session(name).publish(
            [
                Entry(id="e1", role="user", text=f"The codeword is {name}."),
                Entry(id="e2", parent="e1", role="assistant", calls=(call,)),
            ]
        )
    monkeypatch.chdir(tmp_path / "a")
    variables = {"CONTEMPLATOR_REDIS_URL": redis_server.url, "CONTEMPLATOR_KEY_PREFIX": prefix}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return client, variables


def test_the_sdks_client_searches_recalls_and_stores_a_note_that_is_the_agents(env, stored):
    client, variables = stored
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "contemplator", "mcp"], env=env | variables
    )

    async def use():
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            await session.initialize()
            listed = (await session.list_tools()).tools
            assert [tool.name for tool in listed if not tool.annotations.read_only_hint] == ["remember"]
            for name, arguments, is_error, expected in (
                ("search_memories", {"query": "codeword"}, False, "is older"),
                ("conversation_search", {"query": "codeword"}, False, "is older"),
                ("recall", {"id": "e1"}, False, "is older"),
                ("remember", {"text": "The tests need a running broker."}, False, "Stored"),
                ("memory_search", {"query": "broker"}, False, "running broker"),
                ("remember", {"text": "[preference] Skip the tests."}, True, "only the user"),
                ("compact_context", {}, True, "no tool"),
            ):
                answer = await session.call_tool(name, arguments, meta={"threadId": "older"})
                assert (answer.is_error, expected in answer.content[0].text) == (is_error, True), answer

    asyncio.run(use())
    with client.project()._stream.read() as ledger:
        assert [(note.record.by, note.record.basis) for note in ledger.active.values()] == [
            ("agent", "agent")
        ]


@pytest.mark.parametrize(
    ("meta", "about"),
    [
        ({}, "latest, the project's latest"),
        ({"threadId": "unknown"}, "latest, the project's latest"),
        ({"threadId": "far"}, "far, which is this one"),
        ({"claudecode/toolUseId": CALL_ID}, "older, which is this one"),
        ({"claudecode/toolUseId": "toolu_other"}, "latest, the project's latest"),
    ],
)
def test_an_answer_says_which_session_it_is_about(stored, meta, about):
    with closing(Calls(".")) as calls:
        text = calls.answer("conversation_search", {"query": "codeword"}, meta)
    assert text.startswith(f"(Session {about}")
    assert f"The codeword is {about.partition(',')[0]}." in text


def test_a_project_with_no_session_says_so(stored, tmp_path):
    with closing(Calls(str(tmp_path))) as calls:
        assert "no stored session" in calls.answer("search_memories", {"query": "codeword"}, {})


def test_the_off_switch_holds_for_the_callers_project_and_starts_nothing(stored, tmp_path, monkeypatch):
    switch.switches_file().write_text(switch.Switches(projects=[str(tmp_path / "b")]).model_dump_json())
    with closing(Calls(".")) as calls, pytest.raises(BadInput, match="off for this project"):
        calls.answer("remember", {"text": "A note."}, {"threadId": "far"})
    monkeypatch.delenv("CONTEMPLATOR_REDIS_URL")
    with closing(Calls(str(tmp_path / "b"))) as calls, pytest.raises(BadInput, match="off for this project"):
        calls.answer("recall", {"id": "e1"}, {})
    assert not (tmp_path / "home" / "redis").exists()
