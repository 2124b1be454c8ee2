"""Every agent, through each provider's format, by litellm and by the relay of one real Pi."""

import json
import os
import sys
from collections import Counter
from pathlib import Path
from random import Random

import pytest

from contemplator_events.redis.relay import Relay
from contemplator_events.redis.store import Store
from tests.support.model_server import Reply, Service, call, error, refusal
from tests.support.model_server.exchange import DELAY_SECONDS
from tests.support.pi import Pi, pi_environment
from tests.support.processes import ROOT, environment, until
from tests.support.scripts import agents, in_turn, observe_each
from tests.support.sessions import Chat

CLAUDE_ON_BEDROCK = "us.anthropic.claude-haiku-4-5-20251001-v1:0"
# litellm's prefix, Pi's API, the base path for both, and the model.
FORMATS = {
    "anthropic": ("anthropic", "anthropic-messages", "", "claude-opus-5-5"),
    "chat": ("openai", "openai-completions", "/v1", "house-model"),
    "responses": ("openai/responses", "openai-responses", "/v1", "gpt-5-mini"),
    "gemini": ("gemini", "google-generative-ai", "/v1beta", "gemini-3-flash-preview"),
    "bedrock": ("bedrock/converse", "bedrock-converse-stream", "", CLAUDE_ON_BEDROCK),
    "ollama": ("ollama", None, "", "qwen3:8b"),  # Pi reaches Ollama by chat completions
}
DIRECT = [f"litellm-{name}" for name in FORMATS]
RELAYED = [pytest.param(f"relay-{name}", marks=pytest.mark.pi) for name, row in FORMATS.items() if row[1]]
ROUTES = DIRECT + RELAYED
AWS = {
    "AWS_ACCESS_KEY_ID": "made-up",
    "AWS_SECRET_ACCESS_KEY": "made-up",
    "AWS_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_BEDROCK_FORCE_HTTP1": "1",
    "AWS_MAX_ATTEMPTS": "1",
}
WORDS = ["server", "client", "socket", "packet", "stream", "buffer", "thread", "signal", "worker", "record"]
ALONE = {"contemplator_enabled": False, "summarizer_enabled": False, "observe_after_tokens": 1}
EAGER = {"contemplator_min_turns": 0, "contemplator_min_new_observations": 1, "observe_after_tokens": 1}


def relay_only(*names):
    return [pytest.param(f"relay-{name}", marks=pytest.mark.pi) for name in names]


@pytest.fixture(scope="module")
def host(tmp_path_factory, models, redis_server):
    """The channel on which a Pi answers, that has a model of each format."""
    folder = tmp_path_factory.mktemp("host")
    env = pi_environment(environment(folder, redis_url=redis_server.url, key_prefix="providers") | AWS)
    if not env:
        assert not os.environ.get("CI"), "Pi is not installed"
        pytest.skip("Pi is not installed: run `make test`")
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    providers = {}
    for name, (_, api, path, model) in FORMATS.items():
        listed = {"id": model, "contextWindow": 200_000, "maxTokens": 64_000, "reasoning": True}
        listed["cost"] = {"input": 1, "output": 2, "cacheRead": 0, "cacheWrite": 0}
        if name == "anthropic":
            listed["thinkingLevelMap"] = {"off": None, "minimal": None}
            listed["compat"] = {"forceAdaptiveThinking": True, "supportsMidConvoEffort": True}
        if api:
            providers[f"our-{name}"] = {
                "baseUrl": models.root + path,
                "api": api,
                "apiKey": "x",
                "models": [listed],
            }
    for part in ("pi", "project"):
        (folder / part).mkdir()
    (folder / "pi/models.json").write_text(json.dumps({"providers": providers}))
    pi = Pi(folder / "project", env, "-e", ROOT, "--provider", "our-chat", "--model", "house-model")
    store = Store.open(redis_server.url, "providers")
    try:
        stream = f"session:{pi.state()['sessionId']}"
        yield until(lambda: Relay(store).hosts(stream), what="Pi's bridge")
    finally:
        store.close()
        pi.kill()


@pytest.fixture
def serve(request, route, bench, models, monkeypatch):
    """Opens a session whose model is reached by the test's route, and returns the model."""
    way, _, name = route.partition("-")
    prefix, _, path, model_id = FORMATS[name]
    for variable, value in (AWS | {"OLLAMA_API_BASE": models.root}).items():
        monkeypatch.setenv(variable, value)
    if way == "relay":
        channels = request.getfixturevalue("host")
        monkeypatch.setattr(Relay, "hosts", lambda self, stream: channels)  # one Pi serves every session

    def open(script, service=None, **settings):
        models.requests[:] = [seen for seen in models.requests if seen.model != model_id]
        if way == "relay":
            bench.open(model=f"pi:our-{name}/{model_id}", relay=True, **settings)
        else:
            bench.open(
                {"api_base": models.root + path, "api_key": "made-up"},
                model=f"{prefix}/{model_id}",
                **settings,
            )
        return models.add(script, model_id, service)

    return open


def turn_number(request):
    return sum(turn.role == "assistant" for turn in request.turns)


def stumbling(request):
    """Each agent looks something up if it can, calls a tool wrongly, and only then does its job."""
    steps = [Reply("Let me see.", calls=[("no_such_tool", {"why": "a slip"})])]
    if request.role in ("contemplator", "reviewer"):
        look_up = Reply(
            calls=[("search_memories", {"query": "port"}), ("search_memories", {"query": "service"})]
        )
        steps = [look_up, *steps, Reply("I think that is all.")]
    if turn_number(request) < len(steps):
        return steps[turn_number(request)]
    if request.role == "contemplator":
        cited = f"[{next(iter(request.memories))}]"
        return call("request_review", scope="workflow", evidence=cited, concern="Ports", review_focus="Reuse")
    return agents()(request)


def publish(bench, facts=4, padding=0):
    bench.session.publish(Chat().facts(facts, padding).entries)


def is_observed(bench):
    return bench.session.status()["backlog"]["entries"] == 0


@pytest.mark.parametrize("route", ROUTES)
def test_every_request_of_a_full_session_is_accepted(serve, bench, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = serve(stumbling, Service(thinks=True), reasoning_effort="low", **EAGER)
    publish(bench, 8, padding=8)
    bench.work()
    bench.session._stream.request_summary("")
    bench.work()
    project = bench.client.project(tmp_path)._stream
    project.request_dream(project.backend.settings, [bench.session.id])
    bench.work(project.projector.stream)

    assert [request.refused for request in model.requests() if request.refused] == []
    assert bench.failures() + bench.failures(project.projector.stream) == []
    longest = {request.role: turn_number(request) for request in sorted(model.requests(), key=turn_number)}
    assert longest == {"observer": 1, "summarizer": 1, "contemplator": 3, "reviewer": 3, "dreamer": 1}
    assert any("FACT_" in turn.text for turn in model.requests("reviewer")[1].turns if turn.role == "tool")
    assert is_observed(bench)
    assert not any(review.stopped for review in bench.ledger().reviewed.values())


@pytest.mark.parametrize("route", ROUTES)
def test_a_rate_limit_is_waited_out_and_shrinks_nothing(serve, bench, route):
    model = serve(in_turn(refusal("rate"), observe_each), **ALONE)
    publish(bench)
    bench.work(seconds=600)
    [failure] = bench.failures()
    names_no_delay = route.endswith(("bedrock", "ollama"))
    least, most = (10, 20) if names_no_delay else (DELAY_SECONDS, DELAY_SECONDS)
    assert (failure.kind, failure.room) == ("rate", 0)
    assert least <= (failure.not_before - failure.at) / 1000 <= most
    assert len(model.requests()) == 2
    assert is_observed(bench)


@pytest.mark.parametrize("route", ROUTES)
def test_an_empty_account_is_asked_once_and_the_input_is_not_blamed(serve, bench):
    model = serve(lambda _: refusal("billing"), **ALONE)
    publish(bench)
    bench.work(seconds=30)
    [failure] = bench.failures()
    assert (failure.kind, failure.aside_until) == ("auth", 0)
    assert "out of credit" in failure.cause
    assert len(model.requests()) == 1


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("truncates", [False, True])
def test_a_small_window_is_found_and_nothing_unread_counts_as_observed(serve, bench, truncates):
    model = serve(observe_each, Service(window=4096, truncates=truncates), model_window=64_000, **ALONE)
    chat, random = Chat(), Random(0)
    for _ in range(80):
        chat.user(" ".join(random.choices(WORDS, k=60)))
    bench.session.publish(chat.entries)
    bench.work()
    read = [
        request for request in model.requests() if not request.refused and request.size // 4 <= 4096 * 1.05
    ]
    assert {failure.kind for failure in bench.failures()} == {"overflow"}
    assert len(bench.failures()) <= 5
    assert is_observed(bench)
    assert len({source[0] for request in read for source in request.sources}) == 80


@pytest.mark.parametrize("route", ROUTES)
def test_a_model_with_no_tools_is_asked_for_json_from_then_on(serve, bench):
    def in_text(request):
        [(name, arguments)] = observe_each(request).calls
        return Reply(json.dumps({"name": name, "arguments": arguments}))

    model = serve(in_text, Service(tools=False), observer_chunk_max_tokens=200, **ALONE)
    publish(bench, 8, padding=8)
    bench.work()
    first, *rest = (request.refused for request in model.requests())
    assert (first, set(rest), bench.failures()) == ("tools", {""}, [])
    assert len(rest) > 1
    assert is_observed(bench)


@pytest.mark.parametrize("route", ROUTES)
def test_a_refused_limit_on_output_is_lowered_to_what_the_provider_names(serve, bench):
    model = serve(observe_each, Service(max_output=2048), **ALONE)
    publish(bench)
    bench.work()
    assert [request.max_output > 2048 for request in model.requests()] == [True, False]
    assert bench.failures() == []


@pytest.mark.parametrize("route", ROUTES)
def test_a_reply_that_is_cut_off_is_no_success(serve, bench):
    serve(in_turn(Reply("Well", cut_off=True), observe_each), **ALONE)
    publish(bench)
    bench.work(seconds=600)
    assert [failure.kind for failure in bench.failures()] == ["length"]


@pytest.mark.parametrize("route", ROUTES)
def test_a_resumed_review_is_accepted_without_the_signatures_that_it_has_lost(serve, bench):
    def reviewer(request):
        return next(steps)

    steps = iter(
        [
            call("search_memories", query="port"),
            error(500),
            call("review_concluded_no_proposal", reason="Once.", evidence_reviewed="All."),
        ]
    )
    model = serve(agents(contemplator=stumbling, reviewer=reviewer), Service(thinks=True), **EAGER)
    publish(bench)
    bench.work(seconds=600)
    assert [request.refused for request in model.requests("reviewer")] == ["", "", ""]
    assert "The tool answered:\n[" in model.requests("reviewer")[-1].text
    assert [review.reason[:5] for review in bench.ledger().reviewed.values()] == ["Once."]


@pytest.mark.parametrize(
    "route", ["litellm-anthropic", "litellm-bedrock", *relay_only("anthropic", "bedrock")]
)
def test_only_what_a_later_request_can_repeat_is_marked_for_caching(serve, bench):
    model = serve(stumbling, **EAGER)
    publish(bench)
    bench.work()
    for request in model.requests("observer"):
        task = [turn.text for turn in request.turns].index(request.task)
        prompt, earlier_memory = (index for index, turn in enumerate(request.turns) if turn.cached)
        assert 0 == prompt < earlier_memory < task
    assert {request.turns[-1].cached for request in model.requests("reviewer")} == {True}


@pytest.mark.parametrize("route", relay_only("anthropic"))
@pytest.mark.parametrize(("chosen", "sent"), [(None, "low"), ("none", "low"), ("high", "high")])
def test_a_model_that_must_think_gets_its_lowest_effort_unless_told_otherwise(serve, bench, chosen, sent):
    model = serve(observe_each, reasoning_effort=chosen, **ALONE)
    publish(bench)
    bench.work()
    [request] = model.requests()
    assert request.messages[-1]["output_config"] == {"effort": sent}


@pytest.mark.parametrize("route", ["litellm-responses", *relay_only("responses")])
def test_more_effort_gets_more_room_for_thinking(serve, bench):
    seen = {}
    for effort in ("low", "high"):
        model = serve(observe_each, reasoning_effort=effort, **ALONE)
        publish(bench)
        bench.work()
        [request] = model.requests()
        seen[request.body["reasoning"]["effort"]] = request.max_output
    assert seen["high"] - seen["low"] == 12_000


@pytest.mark.parametrize("route", relay_only("responses"))
def test_each_role_has_a_session_id_of_its_own(serve, bench):
    model = serve(stumbling, **EAGER)
    publish(bench)
    bench.work()
    keys = {(request.role, request.body["prompt_cache_key"]) for request in model.requests()}
    assert Counter(role for role, _ in keys) == {"observer": 1, "contemplator": 1, "reviewer": 1}
    assert len({key for _, key in keys}) == 3
