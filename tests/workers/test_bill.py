"""The bill, the daily budget in dollars, and the doctor's real call."""

import json

from contemplator import clock
from contemplator.operations import cost
from contemplator_events.types.conversation import SessionOpened
from contemplator_events.types.records import Message, Usage
from contemplator_events.types.work import CallFinished, CallStarted, JobStarted
from tests.support.misbehaving import lazily
from tests.support.model_server import Reply, Service, call, refusal
from tests.support.processes import command, environment
from tests.support.sessions import Chat

DAY_MS = 86_400_000


def spent(name, day, role, model, usage):
    """The events of one call, which is unanswered if it has no usage."""
    at, reserved = day * DAY_MS, Usage(input=900, output=100, usd=0.5)
    yield JobStarted(run=name, role=role, at=at, position=0)
    yield CallStarted(call=name, run=name, at=at, model=model, reserved=reserved)
    if usage:
        yield CallFinished(call=name, at=at, usage=usage, reply=Message(role="assistant"))


def test_the_bill_adds_up_by_day_project_role_and_model(bench, redis_server, tmp_path):
    bench.open()
    log = bench.backend.log
    first = [
        SessionOpened(at=0, cwd=str(tmp_path), project="p"),
        *spent("a", 0, "observer", "dear", Usage(input=100, cached=40, output=10, usd=1.25)),
        *spent("b", 1, "reviewer", "dear", None),
    ]
    log.append("session:one", first)
    log.append("session:its-copy", first)
    log.append("project:p", list(spent("c", 1, "dreamer", "dear", Usage(input=10, usd=0.25))))
    log.append("session:two", [SessionOpened(at=0), *spent("d", 2, "observer", "unlisted", Usage(input=7))])

    bill = cost.add_up(log)
    assert {day: part.usd for day, part in bill.days.items()} == {
        "1970-01-01": 1.25,
        "1970-01-02": 0.75,
        "1970-01-03": 0,
    }
    assert {name: part.calls for name, part in bill.projects.items()} == {"p": 3, "(none)": 1}
    assert {name: part.input for name, part in bill.roles.items()} == {
        "observer": 107,
        "reviewer": 900,
        "dreamer": 10,
    }
    assert (bill.models["dear"].unanswered_usd, bill.models["unlisted"].unpriced_tokens) == (0.5, 7)
    text = cost.as_text(bill)
    assert str(tmp_path) in text
    assert "1 call unanswered, counted as reserved: 1,000 tokens, $0.5000" in text
    assert "1 call with no known price: 7 tokens" in text

    env = environment(tmp_path, redis_url=redis_server.url, key_prefix=bench.prefix)
    one_day = json.loads(
        command("cost", "--json", "--since", "1970-01-02", "--until", "1970-01-02", env=env).stdout
    )
    assert (one_day["total"]["usd"], list(one_day["days"])) == (0.75, ["1970-01-02"])


def test_the_daily_budget_in_dollars_is_shared_by_all_sessions(bench, models):
    model = models.add(lambda request: Reply(calls=lazily(request).calls, usage={"cost": 0.25}), "gpt-4.1")
    worker = {"api_base": models.url, "daily_usd_budget": 0.5}
    for _ in range(3):
        session = bench.open(worker, model=model.name, observe_after_tokens=1, contemplator_enabled=False)
        session.publish(Chat().facts(1).entries)
        bench.work()
    [failure] = bench.failures()
    assert "the daily budget of $0.5 is spent" in failure.cause
    assert len(model.requests()) == 2
    assert bench.backend.log.usd_spent_on(clock.utc_day(clock.now())) == 0.5
    assert cost.add_up(bench.backend.log).total.usd == 0.5


def test_the_doctor_calls_each_model_once_and_says_what_works(models, redis_server, tmp_path):
    good = models.add(lambda _: call("report", word="ready"), "gpt-4.1-mini")
    unlisted = models.add(lambda _: call("report", word="ready"), service=Service(max_output=512))
    broke = models.add(lambda _: refusal("billing"))
    chosen = {"model": good.name, "reviewer_model": unlisted.name, "dreamer_model": broke.name}
    env = environment(tmp_path, redis_url=redis_server.url, api_base=models.url, **chosen)
    done = command("doctor", "--model", "--json", env=env, check=False)
    findings = [found for found in json.loads(done.stdout) if found["subject"] == "model"]

    def levels(model):
        return [found["level"] for found in findings if model.name in found["text"]]

    assert (levels(good), levels(unlisted), levels(broke)) == (
        ["ok"] * 3,
        ["ok", "warning", "warning"],
        ["error"],
    )
    assert (len(good.requests()), done.returncode) == (1, 1)
