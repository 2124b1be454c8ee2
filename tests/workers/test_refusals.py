"""Providers' errors in their own words, and what is done about each."""

import pytest

from contemplator_workers.models.agent_use import is_local
from contemplator_workers.models.errors import classify
from tests.support.model_server import Reply, error
from tests.support.scripts import in_turn, observe_each
from tests.support.sessions import Chat

ALONE = {"contemplator_enabled": False, "summarizer_enabled": False, "observe_after_tokens": 1}
NOON, LATER = "Mon, 05 Jan 2026 12:00:00 GMT", "Mon, 05 Jan 2026 12:00:30 GMT"


@pytest.mark.parametrize(
    ("status", "words", "kind", "wait"),
    [
        (None, "Throttling error: Too many tokens, please wait before trying again.", "rate", 0),
        (None, "You have hit your ChatGPT usage limit. Try again in ~143 min.", "rate", 8580),
        (429, "Rate limit reached. Please try again in 1m20.5s. Upgrade at /settings/billing", "rate", 80.5),
        (429, "Rate limit reached. Please try again in 250ms.", "rate", 0.25),
        (
            429,
            "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 41000",
            "overflow",
            0,
        ),
        (400, "This model's maximum prompt length is 131072 but the request contains 537812", "overflow", 0),
        (400, "Please reduce the length of the messages or completion", "overflow", 0),
        (400, "prompt token count of 140000 exceeds the limit of 128000", "overflow", 0),
        (400, "Your request exceeded model token limit: 262144", "overflow", 0),
        (400, "Range of input length should be [1, 129024]", "overflow", 0),
        (None, "Provider is not configured: anthropic", "auth", 0),
        (None, "AccessDeniedException: not for you", "auth", 0),
        (None, "ExpiredTokenException: it has expired", "auth", 0),
        (400, "You have reached your specified API usage limits.", "auth", 0),
        (400, "tool_use_failed: Failed to call a function.", "reply", 0),
        (500, "finishReason: MALFORMED_FUNCTION_CALL", "reply", 0),
    ],
)
def test_an_error_is_known_by_its_words(status, words, kind, wait):
    failure = classify("m", status, words, {})
    assert (failure.kind, failure.wait) == (kind, wait)


def test_a_date_to_retry_after_is_read_by_the_servers_own_clock():
    assert classify("m", 429, "", {"retry-after": LATER, "date": NOON}).wait == 30


def test_a_server_is_local_by_its_name_or_address():
    assert all(map(is_local, ["localhost", "[::1]", "192.168.1.9", "100.100.1.1", "gpu", "mac.local"]))
    assert not any(map(is_local, ["", "api.example.com", "8.8.8.8"]))


def observe(bench, facts=2, padding=0):
    bench.session.publish(Chat().facts(facts, padding).entries)
    bench.work(seconds=600)
    assert bench.session.status()["backlog"]["entries"] == 0


def test_an_azure_deployment_that_refuses_max_tokens_gets_the_newer_parameter(bench, models):
    words = "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."
    model = models.add(
        lambda request: error(400, words) if "max_tokens" in request.body else observe_each(request)
    )
    bench.open({"api_base": models.root, "api_key": "made-up"}, model=f"azure/{model.id}", **ALONE)
    observe(bench)
    assert (len(model.requests()), bench.failures()) == (2, [])


def test_a_model_that_takes_tools_only_through_responses_is_asked_there(bench, models):
    words = "Function tools with reasoning_effort are not supported here. Please use /v1/responses instead."
    model = models.add(in_turn(error(400, words), observe_each))
    bench.open({"api_base": models.url}, model=model.name, **ALONE)
    observe(bench)
    assert [request.path for request in model.requests()] == ["/v1/chat/completions", "/v1/responses"]


def test_an_overflow_that_names_no_window_shrinks_the_output_with_the_input(bench, models):
    def limited(request):
        fits = request.size // 4 + request.max_output <= 12_000
        return observe_each(request) if fits else error(413, "Request too large")

    model = models.add(limited)
    bench.open({"api_base": models.url}, model=model.name, **ALONE)
    observe(bench)
    assert len(model.requests()) == 2


def test_a_timeout_halves_the_input(bench, models):
    model = models.add(in_turn(error(408), observe_each))
    bench.open({"api_base": models.url}, model=model.name, **ALONE)
    observe(bench, 20, padding=20)
    first, second = (len(request.sources) for request in model.requests()[:2])
    assert 0.3 < second / first < 0.7


@pytest.mark.parametrize(
    ("name", "served", "path", "usage", "usd"),
    [
        ("openrouter/some/model", "some/model", "/v1", {"cost": 0.25}, 0.25),
        (
            "anthropic/claude-haiku-4-5",
            "claude-haiku-4-5",
            "",
            {"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 100_000},
            0.125,
        ),
        (
            "openrouter/anthropic/claude-haiku-4.5",
            "anthropic/claude-haiku-4.5",
            "/v1",
            {"prompt_tokens": 100_000, "completion_tokens": 0},
            0.1,
        ),
    ],
)
def test_a_call_is_priced_as_its_provider_bills_it(bench, models, name, served, path, usage, usd):
    models.add(lambda request: Reply(calls=observe_each(request).calls, usage=usage), served)
    bench.open({"api_base": models.root + path, "api_key": "made-up"}, model=name, **ALONE)
    observe(bench)
    assert bench.ledger().work.spend["observer"].usd == pytest.approx(usd)
