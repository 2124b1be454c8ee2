"""The bridge's methods, called in this process as any host would call them."""

import io
import json
import re
import secrets

import pytest

from contemplator import clock
from contemplator.engine import switch
from contemplator.hosts.bridge.rpc import Peer
from contemplator.hosts.bridge.server import Bridge
from contemplator_events.errors import BadInput
from contemplator_events.redis.log import Charge
from contemplator_events.types import work
from contemplator_events.types.records import Usage


class Host:
    def __init__(self, folder, flags):
        self.folder, self.flags, self.leaf, self.output = folder, flags, None, io.BytesIO()
        self.bridge = Bridge(Peer(self.output))

    def ask(self, method, **params):
        return self.bridge.handlers()[method](params)

    def start(self, flags=None, **params):
        start = {"protocol": 1, "header": {"id": "s"}, "cwd": str(self.folder)}
        return self.ask("initialize", **start, flags=self.flags | (flags or {}), **params)

    def add(self, **entry):
        entry = {"id": secrets.token_hex(4), "parentId": self.leaf} | entry
        self.leaf = entry["id"]
        self.ask("sync", entries=[entry], leaf=self.leaf)
        return self.leaf

    def say(self, text, role="user"):
        return self.add(type="message", message={"role": role, "content": text})

    def command(self, name, text="", **params):
        return self.ask("command", name=name, text=text, **params)

    def told(self, method, key):
        sent = map(json.loads, self.output.getvalue().splitlines())
        return [line["params"][key] for line in sent if line["method"] == method and line["params"].get(key)]


@pytest.fixture
def host(tmp_path, redis_server, client):
    prefix = client._connection.settings.key_prefix
    host = Host(tmp_path, {"redis_url": redis_server.url, "key_prefix": prefix, "model": "none"})
    yield host
    host.bridge.close()


@pytest.mark.parametrize(
    ("flags", "saved", "switches", "cause"),
    [
        ({"enabled": False}, True, None, "by the setting enabled"),
        ({"store_unsaved_sessions": False}, False, None, "by the setting store_unsaved_sessions"),
        ({}, True, '{"everywhere": true}', "everywhere"),
        ({}, True, '{"projects": ["FOLDER"]}', "for this project"),
        ({}, True, '{"everywhere": tr', "cannot be read"),
    ],
)
def test_a_host_that_does_not_know_it_is_off_stores_and_starts_nothing(
    tmp_path, flags, saved, switches, cause
):
    if switches:
        switch.switches_file().write_text(switches.replace("FOLDER", str(tmp_path)))
    host = Host(tmp_path, flags | {"debug_log": True})
    assert host.start(saved=saved)["off"].endswith(cause)
    host.say("PRIVATE")
    assert host.ask("prompt", text="PRIVATE") == {"off": True}
    assert "compaction" not in host.ask("compact", reason="agent")
    with pytest.raises(BadInput, match="it is off"):
        host.command("remember", "PRIVATE")
    host.ask("shutdown")
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(
    ("saved", "capture", "private"), [(True, False, False), (False, False, True), (False, True, False)]
)
def test_an_unsaved_session_gives_to_its_project_only_by_a_setting(host, client, saved, capture, private):
    host.start({"capture_unsaved_sessions": capture}, saved=saved)
    host.say("Never touch prod.")
    with client._connection.session("s").read() as ledger:
        assert ledger.opened.private == private
    with client._connection.project_at(host.folder).read() as ledger:
        assert bool(ledger.position) != private


def test_a_summary_of_a_branch_that_was_partly_off_stays_out(host, session):
    host.start()
    fork = host.say("Hello.")
    host.add(type="custom", customType="contemplator.switch", data={"off": "for this session"})
    host.say("PRIVATE")
    left = host.add(type="custom", customType="contemplator.switch", data={"off": None})
    assert host.ask("summarizeBranch", left=left, shared=fork) == {}
    host.add(type="branch_summary", parentId=fork, fromId=left, summary="They said PRIVATE.")
    host.say("Go on.")
    assert session.status()["entries"] == 2


@pytest.mark.parametrize(
    ("tentative", "then", "recorded", "warned"),
    [
        (False, "a reply", 1, False),
        (False, "our text", 1, False),
        (True, "our text", 1, False),
        (True, "another text", 0, True),
        (True, "a reply", 0, True),
    ],
)
def test_a_tentative_compaction_is_recorded_once_the_host_has_used_it(
    host, session, tentative, then, recorded, warned
):
    host.start()
    for role in ("user", "assistant", "user", "assistant"):
        host.say("Some words.", role)
    offered = host.ask("compact", reason="agent", tentative=tentative)["compaction"]
    assert session.status()["compactions"] == (0 if tentative else 1)
    if then != "a reply":
        host.add(type="compaction", **offered | ({} if then == "our text" else {"summary": "Theirs."}))
    host.say("More words.", "assistant")
    assert session.status()["compactions"] == recorded
    assert bool(host.told("warning", "text")) == warned


def test_only_real_content_is_copied(host):
    host.start()
    forms = ("", "full", "probes", "reviews", "observer", "visible")
    assert [form for form in forms if host.command("view", form).get("copy")] == []
    host.say("Never touch prod.")
    assert [form for form in forms if host.command("view", form).get("copy")] == ["", "full"]


def test_a_model_of_the_host_is_recognised(host):
    host.start()
    host.say("Hello.")
    models = ["mock/m", "openai/gpt-5", "other/gpt-5", "local/qwen:7b"]
    for written, meant in [
        ("mock/m", "pi:mock/m"), ("m", "pi:mock/m"), ("mock/m:high", "pi:mock/m"), ("pi", "pi"), ("none", "none"),
        ("local/qwen:7b", "pi:local/qwen:7b"), ("gpt-5", "gpt-5"), ("groq/x", "groq/x"),
        ("litellm:openai/gpt-5", "openai/gpt-5"),
    ]:  # fmt: skip
        answer = host.command("settings", f"reviewer_model {written}", models=models)
        assert answer["text"] == f"reviewer_model: {meant} (this branch)"
    assert "pi:mock/m,groq/x" in host.command("settings", "fallback_models m,groq/x", models=models)["text"]
    with pytest.raises(BadInput, match="no model 'mock/typo'"):
        host.command("settings", "model pi:mock/typo", models=models)


def test_the_totals_include_the_dreamer_and_each_round_sum_is_told_once(host, client):
    def spend(stream, role, usd):
        name, now, usage = secrets.token_hex(4), clock.now(), Usage(input=900, output=100, usd=usd)
        events = [
            work.JobStarted(run=name, role=role, at=now, position=1),
            work.CallStarted(call=name, run=name, at=now, model="m", reserved=usage),
            work.CallFinished(call=name, at=now, usage=usage),
            work.JobFinished(run=name, at=now),
        ]
        client._connection.log.append(stream, events, charge=Charge(clock.utc_day(now), usage.tokens, usd))
        host.ask("ping")

    host.start(interactive=True)
    host.say("Hello.")
    spend(client._connection.project_at(host.folder).projector.stream, "dreamer", 0.25)
    for usd in (0.5, 0.5, 0.5, 4):
        spend("session:s", "observer", usd)
    assert [re.search(r"\$\d+", notice)[0] for notice in host.told("update", "notice")] == ["$1", "$5"]
    status = host.command("status")["text"]
    assert re.search(r"Dreamer +1 call, 1,000 tokens, \$0.25", status)
    assert re.search(r"Total +5 calls, 5,000 tokens, \$5.75", status)
    assert re.search(r"Today +5,000 tokens, \$5.75", status)
