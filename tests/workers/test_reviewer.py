import threading

import pytest

from contemplator.core.reports import views
from tests.support.model_server import Reply, call
from tests.support.processes import until
from tests.support.scripts import agents, in_turn
from tests.support.sessions import Chat
from tests.workers.test_second_opinion import EAGER, cite, more, turn

PARTS = ["title", "summary", "evidence", "conceptual_design", "expected_effect", "uncertainties"]
NO_PROPOSAL = call("review_concluded_no_proposal", reason="It happened once.", evidence_reviewed="All.")


def ask(words, concern="The same lookup is rebuilt each time", scope="workflow"):
    return lambda request: call(
        "request_review",
        scope=scope,
        evidence=f"[{cite(request, words)}]",
        concern=concern,
        review_focus="Reuse",
    )


def propose(scope="workflow", **changes):
    own = ["inefficiency"] if scope == "workflow" else ["structural_issue", "preserved_behavior"]
    return call(f"submit_{scope}_proposal", **{part: f"The {part.upper()}" for part in PARTS + own} | changes)


def view(session, form):
    with session._stream.projector.read() as ledger:
        return views.view(ledger, form)


def outcomes(session):
    return [row["outcome"] for row in view(session, "reviews")[0]]


def reviewed(with_model, reviewer, scope="workflow", **settings):
    script = agents(
        contemplator=in_turn(ask("alpha", scope=scope), call("no_intervention")), reviewer=reviewer
    )
    session, model = with_model(script, **EAGER | settings)
    turn(session, Chat().tool("bash", "Error 4711 in the lookup", command="grep x").agent("alpha"))
    return session, model


@pytest.mark.parametrize("scope", ["workflow", "software"])
def test_a_proposal_is_a_memory_and_the_agent_gets_only_a_notice(with_model, scope):
    session, model = reviewed(with_model, lambda _: propose(scope), scope)
    [review] = [memory for memory in session.memories() if memory.kind == "review"]
    [notice] = session.probes()
    assert [name for name in model.requests("reviewer")[0].tools if "submit" in name] == [
        f"submit_{scope}_proposal"
    ]
    assert review.id in notice.text
    assert "The SUMMARY" in notice.text
    assert "CONCEPTUAL_DESIGN" not in notice.text + session.render()
    assert session.search("CONCEPTUAL_DESIGN")[0].id == review.id
    assert session.recall(review.id).sources[0].text == "alpha"


def test_it_can_search_and_read_before_it_finds_nothing(with_model):
    lookups = [
        ("search_chat_history", {"pattern": r"error \d{4}"}),
        ("search_chat_history", {"pattern": r"error \d{4}", "case_sensitive": True}),
        ("search_chat_history", {"pattern": r"(?<=a)b"}),
        ("read_chat_history", {"entry_id": "e2", "context_before": 1, "context_after": 0}),
        ("search_memories", {"query": "alpha"}),
    ]
    session, model = reviewed(with_model, in_turn(Reply(calls=lookups), NO_PROPOSAL))
    found, exact, unsupported, read, memory = model.requests("reviewer")[1].texts[-5:]
    assert found.startswith("[e2] ")
    assert exact == "Nothing matches."
    assert "not an RE2 pattern" in unsupported
    assert "grep x" in read
    assert "alpha" not in read
    assert "Noted: alpha" in memory
    assert outcomes(session) == ["no proposal"]
    assert session.probes() == []
    assert "called search_chat_history" in view(session, "reviewer")[1]


@pytest.mark.parametrize(
    ("reply", "requests"),
    [
        (call("search_chat_history", pattern="."), 16),
        (Reply("Hmm."), 5),
        (propose(evidence="[0123456789ab]"), 5),
        (propose(conceptual_design="```python\nfix()\n```"), 5),
        (propose("software"), 5),
    ],
)
def test_a_wayward_reviewer_ends_with_no_proposal(with_model, reply, requests):
    session, model = reviewed(with_model, lambda _: reply)
    assert len(model.requests("reviewer")) == requests
    assert outcomes(session) == ["no proposal"]
    assert session.probes() == []


def test_a_spent_output_budget_is_an_honest_no_proposal(with_model):
    wordy = Reply("word " * 400, calls=[("search_memories", {"query": "alpha"})])
    session, model = reviewed(with_model, lambda _: wordy, reviewer_output_budget_tokens=1000)
    assert [request.body["max_tokens"] < 1000 for request in model.requests("reviewer")] == [False, True]
    assert "output budget was spent" in view(session, "reviews")[1]


def test_requests_on_the_same_evidence_and_concern_coalesce(with_model):
    script = in_turn(ask("alpha"), ask("alpha", "Each time, the same lookup is rebuilt."), ask("gamma"))
    session, _ = with_model(agents(contemplator=script), **EAGER)
    for word, reviews in (("alpha", 1), ("beta", 1), ("gamma", 2)):
        turn(session, more(session).agent(word))
        assert len(outcomes(session)) == reviews


def test_across_two_workers_reviews_never_overlap_and_a_killed_one_resumes(own_fleet, connect, models):
    half_way, killed, running = threading.Event(), threading.Event(), threading.Lock()
    overlaps = []

    def reviewer(request):
        resumed = "Error 4711" in request.last
        if resumed and not half_way.is_set():
            half_way.set()
            killed.wait(90)
            return Reply()
        if not running.acquire(blocking=False):
            return overlaps.append(request) or NO_PROPOSAL
        threading.Event().wait(0.2)
        running.release()
        return (
            propose(title=request.texts[1][:40]) if resumed else call("search_chat_history", pattern="4711")
        )

    words = ["alpha", "beta", "gamma"]
    model = models.add(
        agents(
            contemplator=in_turn(*(ask(word, word) for word in words), call("no_intervention")),
            reviewer=reviewer,
        )
    )
    doomed = own_fleet(lease_seconds=2)
    session = connect(key_prefix=own_fleet.prefix, model=model.name, observe_after_tokens=1, **EAGER).session(
        "s"
    )
    session.publish(Chat().tool("bash", "Error 4711", command="ls").agent("alpha").entries)
    assert half_way.wait(90)
    for _ in range(2):
        own_fleet(lease_seconds=2, retry_base_seconds=0.1)
    for number, word in enumerate(words[1:], 2):  # the other roles go on while the review hangs
        session.publish(more(session).agent(word).entries)
        until(lambda number=number: len(outcomes(session)) == number)
    assert len(model.requests("reviewer")) == 2
    doomed.kill()
    killed.set()
    session.wait(120)

    assert outcomes(session) == ["proposal"] * 3
    assert overlaps == []
    assert len(model.requests("reviewer")) == 7  # two for each review, and the one that was lost
    spend = session.status()["roles"]["reviewer"]["spend"]
    assert spend["calls"] == 7
    assert spend["output"] > 8000  # the lost call's whole reservation
