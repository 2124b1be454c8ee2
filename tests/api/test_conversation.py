import asyncio
import json
import runpy
import secrets
from itertools import pairwise

import pytest

import contemplator
from contemplator import BadInput
from contemplator.formats import chat
from contemplator.replay import source, verify
from contemplator_events.types.opinion import ProbeRaised
from contemplator_events.types.records import Message, ToolCall
from tests.support.processes import ROOT, RedisServer

STYLES = pytest.mark.parametrize("style", ["openai", "anthropic"])
PROMPT = {"role": "user", "content": "Never touch prod."}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def calling(style, name, **arguments):
    """A reply with one call, and that call."""
    call = ToolCall(id=secrets.token_hex(4), name=name, arguments=arguments)
    reply = chat.STYLES[style].write(Message(role="assistant", calls=(call,)))
    return reply, reply["tool_calls" if style == "openai" else "content"][0]


def result(style, call, text, is_error=False):
    return chat.STYLES[style].write(Message(role="tool", call_id=call["id"], text=text), is_error)


def test_the_example_makes_200_calls_through_several_compactions_that_each_verify(connect):
    example, requests = runpy.run_path(str(ROOT / "examples/agent_loop.py")), []
    client = connect(key_prefix=secrets.token_hex(4), compact_after_tokens=8000, memory_max_tokens=2000)

    def model(messages, tools):
        requests.append(json.dumps(messages)[:-1])
        return example["scripted_model"](messages, tools)

    checks = verify.verify(source.from_log(client._connection.log, example["main"](client, model)))
    assert len(requests) == 201
    assert all("Never touch prod." in request for request in requests)
    assert len(checks) >= 3
    assert {check.outcome for check in checks} == {"verified"}
    assert sum(not later.startswith(earlier) for earlier, later in pairwise(requests)) == len(checks)


@STYLES
def test_notes_guards_reminders_probes_and_tools_reach_the_agent_and_are_never_observed(connect, style):
    reminders = [
        {"id": "a", "on": "session:start", "content": "HELLO"},
        {"id": "b", "on": "call:every", "content": "AGAIN"},
    ]
    client = connect(key_prefix=secrets.token_hex(4), reminders=reminders)
    client.project().remember("Do not force a push.", block="push --force")
    client.project().remember("Deleting is slow.", warn="rm -r")
    with client.conversation("s", style) as conversation:
        assert all(
            ("function" if style == "openai" else "input_schema") in tool for tool in conversation.tools()
        )
        conversation.append(PROMPT)
        first = conversation.request()
        assert all(words in str(first) for words in ("Do not force a push.", "HELLO"))
        for name, arguments, expected in (
            ("bash", {"command": "git push --force"}, "Blocked"),
            ("conversation_search", {"query": "prod"}, "Never touch prod."),
            ("remember", {"text": "The broker is slow."}, "Stored"),
            ("remember", {}, "characters"),
        ):
            reply, call = calling(style, name, **arguments)
            conversation.append(reply)
            conversation.append(answer := conversation.answer(call))
            assert expected in str(answer)
        reply, call = calling(style, "bash", command="rm -r build")
        assert conversation.answer(call) is None
        conversation.append(reply, result(style, call, "removed"))
        stream = client.session("s")._stream
        with stream.read() as ledger:
            stream.append_raw(ProbeRaised(anchor=ledger.leaf.id, id="a" * 12, at=1, text="WHY SO?", cites=()))
        second, third = conversation.request(), conversation.request()
        assert (second[: len(first)], second[:-1]) == (first, third[:-1])
        assert [("Deleting is slow." in str(each[-1]), "AGAIN" in str(each[-1])) for each in (second, third)] == [
            (True, True), (False, True),
        ]  # fmt: skip
        assert [str(third).count(words) for words in ("WHY SO?", "HELLO")] == [1, 1]
    assert [probe.delivered for probe in client.session("s").probes()] == [True]
    with stream.read() as ledger:
        observed = [node.entry.text for node in ledger.current().path if not node.entry.own]
    assert list(filter(None, observed)) == ["Never touch prod.", "removed"]


@STYLES
def test_a_restart_resumes_from_the_last_compaction_and_answers_the_call_that_was_cut_off(connect, style):
    settings = {"key_prefix": secrets.token_hex(4), "compact_after_tokens": 1000, "project_memory": False}
    conversation = connect(**settings).conversation("s", style)
    conversation.append(PROMPT)
    for number in range(8):
        reply, call = calling(style, "bash", command=f"make {number}")
        conversation.append(reply, result(style, call, "many words " * 100))
        before = conversation.request()
    conversation.append(cut_off := calling(style, "bash", command="make")[0])
    *same, interrupted = connect(**settings).conversation("s", style).request()
    assert before[0]["content"].startswith("# Memory")
    assert same == [*before, cut_off]
    assert "interrupted" in str(interrupted)


def test_anthropics_parallel_results_stay_in_one_message_and_its_thinking_is_sent_back_whole(client):
    uses = [{"type": "tool_use", "id": name, "name": "bash", "input": {}} for name in "ab"]
    reply = {
        "role": "assistant",
        "content": [{"type": "thinking", "thinking": "Hm.", "signature": "x"}, *uses],
    }
    results = [{"type": "tool_result", "tool_use_id": name, "content": "ok \ud800"} for name in "ab"]
    conversation = client.conversation("s", "anthropic")
    conversation.append(
        PROMPT, reply | {"usage": {}}, *({"role": "user", "content": [each]} for each in results)
    )
    assert conversation.request()[-3:] == [PROMPT, reply, {"role": "user", "content": results}]


def test_a_wrong_message_is_refused_with_its_cause_and_nothing_is_kept(client):
    conversation = client.conversation("s")
    for wrong, cause in (
        ("Hello", "not a str"),
        ({"role": "robot"}, "robot"),
        ({"role": "user", "content": object()}, "must be JSON"),
        ({"role": "tool", "tool_call_id": "x"}, "no unanswered call"),
        (calling("anthropic", "bash")[0], 'style="anthropic"'),
    ):
        with pytest.raises(BadInput, match=cause):
            conversation.append(PROMPT, wrong)
    assert (conversation.request(), client.sessions()) == ([], [])


def test_while_it_is_off_messages_pass_through(connect):
    client = connect(key_prefix=secrets.token_hex(4), enabled=False)
    with client.conversation("s") as conversation:
        conversation.append(PROMPT, system := {"role": "system", "content": "Be brief."})
        assert (conversation.request(), conversation.tools()) == ([system, PROMPT], [])
    assert client.sessions() == []


def test_the_loop_outlives_redis_and_gives_an_empty_one_everything_again(tmp_path, caplog):
    server, reply = RedisServer(tmp_path / "redis"), {"role": "assistant", "content": "I will not."}
    try:
        with contemplator.connect(server.url) as client, client.conversation("s") as conversation:
            conversation.append(PROMPT)
            server.kill()
            conversation.append(reply)
            assert conversation.request() == [PROMPT, reply]
            assert "goes on without its memory" in caplog.text
            server.start()
            conversation.request()
            assert [hit.text for hit in client.session("s").search_conversation("prod")] == [
                "Never touch prod."
            ]
    finally:
        server.kill()


@STYLES
def test_an_async_callable_does_the_background_work_on_the_programs_own_loop(connect, fleet, style):
    client, loops, name = (
        connect(contemplator_enabled=False, project_memory=False),
        set(),
        secrets.token_hex(4),
    )

    async def model(messages, tools, max_tokens, system=None):
        loops.add(asyncio.get_running_loop())
        assert (bool(system), "record_observations" in str(tools)) == (style == "anthropic", True)
        (entry,) = client.session(name).search_conversation("prod")
        observation = {"content": "Prod is off limits.", "sourceEntryIds": [entry.id]}
        reply = calling(style, "record_observations", observations=[observation])[0]
        if style == "openai":
            return {"choices": [{"message": reply}], "usage": {"prompt_tokens": 70, "completion_tokens": 5}}
        return reply | {"usage": {"input_tokens": 70, "output_tokens": 5}}

    async def run():
        async with client.conversation(name, style, model=model) as conversation:
            await conversation.aappend(PROMPT)
            assert await conversation.arequest() == [PROMPT]
            assert await conversation.aanswer(calling(style, "bash")[1]) is None
            await asyncio.to_thread(client.session(name).wait, 60)
        assert loops == {asyncio.get_running_loop()}

    asyncio.run(run())
    assert "Prod is off limits." in client.session(name).render()
    assert client.session(name).status()["roles"]["observer"]["spend"]["input"] == 70
