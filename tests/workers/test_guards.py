"""Retries, budgets and leases: a bad model costs little, and loses nothing that the user said."""

import threading
from itertools import pairwise

import pytest

from tests.support.model_server import Reply, call, error
from tests.support.processes import until
from tests.support.scripts import agents, in_turn, observe_each
from tests.support.sessions import Chat

FACTS = [f"FACT_{number:03}: the port of service {number} is {7000 + number}." for number in range(20)]
ALONE = {"contemplator_enabled": False}


def observer(session):
    return session.status()["roles"]["observer"]


@pytest.mark.parametrize(
    ("reply", "most_requests", "cause"),
    [
        (error(429, "slow down"), 3, "rate-limited (429): slow down"),
        (error(401, "Incorrect key"), 1, "API key"),
        (error(404, "no such thing"), 1, "unknown model"),
        (error(400, "bad parameter"), 2, "rejected the request (400): bad parameter"),
        (error(400, "This model's maximum context length is 9 tokens"), 4, "overflowed"),
        (error(500, "on fire"), 6, "on fire"),
        (Reply("lorem {ipsum"), 12, "called no tool"),
        (Reply(""), 12, "empty"),
        (
            call("record_observations", observations=[{"content": "x", "sourceEntryIds": ["zz"]}]),
            12,
            "cites zz",
        ),
        (Reply(calls=[("record_observations", {"observations": []})], cut_off=True), 6, "cut off"),
    ],
)
def test_a_failing_model_costs_a_bounded_number_of_requests_and_no_fact(
    with_model, reply, most_requests, cause
):
    session, model = with_model(lambda _: reply, observer_chunk_max_tokens=600, **ALONE)
    session.publish(Chat().facts(20, padding=40).entries)
    session.wait(60)
    assert 1 <= len(model.requests()) <= most_requests
    assert all(fact in session.render() for fact in FACTS)
    assert observer(session)["state"] == "failing"
    assert cause in observer(session)["last_error"]["cause"]


def test_nothing_worth_recording_is_a_success(with_model):
    session, model = with_model(lambda _: call("record_observations", observations=[]), **ALONE)
    session.publish(Chat().facts(20).entries)
    session.wait(30)
    session.wait(30)
    assert len(model.requests()) == 1
    assert observer(session)["last_error"] is None
    assert [memory.text for memory in session.memories()] == FACTS


def test_retry_after_is_honoured(with_model):
    session, model = with_model(in_turn(error(429, retry_after=1), observe_each), **ALONE)
    session.publish(Chat().facts(1).entries)
    session.wait(30)
    assert [later.time - first.time >= 1 for first, later in pairwise(model.requests())] == [True]


def test_a_long_retry_after_is_not_waited_for(with_model):
    session, model = with_model(lambda _: error(429, retry_after=3600), **ALONE)
    session.publish(Chat().facts(1).entries)
    session.wait(30)
    session.wait(30)
    assert len(model.requests()) == 1
    assert observer(session)["next_try"]


def test_the_digest_is_replaced_by_itself_once_the_outage_has_passed(with_model):
    session, model = with_model(lambda _: error(429), **ALONE)
    session.publish(Chat().facts(2).entries)
    session.wait(30)
    assert all(memory.digest for memory in session.memories())
    model.use(observe_each)
    until(lambda: not any(memory.digest for memory in session.memories()))


def test_one_chunk_that_always_fails_does_not_hold_up_the_rest(with_model):
    def choke(request):
        return error(500) if "FACT_000" in request.last else observe_each(request)

    session, model = with_model(choke, observer_chunk_max_tokens=200, **ALONE)
    session.publish(Chat().facts(20).entries)
    session.wait(30)
    assert session.memories()[0].digest
    assert not session.memories()[-1].digest
    model.use(observe_each)
    session.wait(30)
    assert not any(memory.digest for memory in session.memories())
    assert observer(session)["state"] == "idle"


def test_an_overflow_halves_the_chunk(with_model):
    def small_window(request):
        return error(400, "prompt is too long") if len(request.last) > 5000 else observe_each(request)

    session, model = with_model(small_window, **ALONE)
    session.publish(Chat().facts(40, padding=20).entries)
    session.wait(60)
    first, second = (len(request.last) for request in model.requests()[:2])
    assert 0.4 < second / first < 0.6
    assert session.status()["backlog"]["entries"] == 0


@pytest.mark.parametrize("failure", [error(429), error(401), Reply("garbage")])
def test_a_fallback_model_takes_over(with_model, models, failure):
    fallback = models.add(agents())
    session, _ = with_model(lambda _: failure, fallback_models=[fallback.name])
    session.publish(Chat().facts(1).entries)
    session.wait(30)
    assert len(fallback.requests("observer")) == 1
    assert not any(memory.digest for memory in session.memories())


def test_a_spent_session_budget_falls_back_to_the_digest_and_says_so(with_model):
    session, model = with_model(
        agents(), session_token_budget=9000, model_window=8000, observer_chunk_max_tokens=50, **ALONE
    )
    session.publish(Chat().facts(20, padding=80).entries)
    session.wait(30)
    spend = observer(session)["spend"]
    assert model.requests()
    assert spend["input"] + spend["output"] <= 9000
    assert "budget of 9,000 tokens is spent" in observer(session)["last_error"]["cause"]
    assert all(fact in session.render() for fact in FACTS)


def test_dollars_are_counted_and_capped(connect, fleet, models):
    model = models.add(agents(), "gpt-4o")
    session = connect(model=model.name, session_usd_budget=0.04, model_window=8000, **ALONE).session(
        "dollars"
    )
    session.publish(Chat().facts(40, padding=80).entries)
    session.wait(30)
    assert 0 < observer(session)["spend"]["usd"] <= 0.04
    assert "$0.04 is spent" in observer(session)["last_error"]["cause"]


def test_a_dollar_cap_refuses_a_model_with_no_known_price(with_model):
    session, model = with_model(agents(), session_usd_budget=1)
    session.publish(Chat().facts(1).entries)
    session.wait(30)
    assert model.requests() == []
    assert "no price is known" in observer(session)["last_error"]["cause"]


def test_the_daily_budget_is_shared_and_a_hung_call_counts_as_spent(own_fleet, connect, models):
    release = threading.Event()
    model = models.add(lambda request: release.wait(60) and observe_each(request))
    own_fleet(daily_token_budget=6000, request_timeout_seconds=1.5)
    client = connect(key_prefix=own_fleet.prefix, model=model.name, model_window=8000, **ALONE)
    sessions = [client.session(name) for name in "ab"]
    for session in sessions:
        session.publish(Chat().facts(1).entries)
        session.wait(60)
        assert "daily budget of 6,000 tokens is spent" in observer(session)["last_error"]["cause"]
    release.set()
    assert len(model.requests()) <= 1
    assert 2000 < sessions[0].status()["today"]["tokens"] <= 6000


def test_a_killed_workers_job_is_finished_by_another(own_fleet, connect, models):
    release = threading.Event()
    model = models.add(in_turn(lambda request: release.wait(90) and Reply(), observe_each))
    first = own_fleet(lease_seconds=1)
    session = connect(key_prefix=own_fleet.prefix, model=model.name, observe_after_tokens=1, **ALONE).session(
        "s"
    )
    session.publish(Chat().facts(1).entries)
    until(model.requests)
    first.kill()
    release.set()
    own_fleet(lease_seconds=1, retry_base_seconds=0.1)
    session.wait(60)
    assert [memory.digest for memory in session.memories()] == [False, False]
    assert observer(session)["spend"]["calls"] == 2
    assert observer(session)["last_error"]["kind"] == "crash"
