import pytest

from contemplator import BadInput
from contemplator.core.settings import SessionSettings
from tests.support.model_server import call
from tests.support.scripts import agents, in_turn
from tests.support.sessions import Chat

SMALL_POOLS = {
    "new_memory_pool_max_tokens": 60,
    "old_memory_pool_target_tokens": 100,
    "contemplator_enabled": False,
}


def remarks(count, parent=None, prefix="e"):
    chat = Chat(parent, prefix)
    for number in range(count):
        chat.agent(f"Remark {prefix}{number} has a dozen or so words in it, to take up some room.")
    return chat.entries


def states(session, kind="observation"):
    return [memory.state for memory in session.memories() if memory.kind == kind]


def test_old_memories_are_consumed_and_the_newest_protected(with_model):
    session, _ = with_model(agents(), **SMALL_POOLS)
    session.publish(remarks(22))
    session.wait(30)
    assert states(session) == ["consumed"] * 20 + ["active"] * 2
    assert states(session, "summary") == ["active"] * 5
    assert session.search("e3 remark")[0].state == "consumed"


def test_bad_candidates_are_rejected_one_by_one_with_the_reason(with_model):
    def mixed(request):
        a, b, c, d, e, *_ = request.memories
        candidates = [f"Good [{a}] [{b}]", f"Again [{a}, {c}]", f"Invented [{c}, {d}, {'0' * 12}]"]
        candidates += [f"{'Long. ' * 60} [{c}, {d}]", f"Kept [{c}, {d}, {e}]"]
        return call("summarize", summaries=candidates, keep_verbatim=[e])

    session, model = with_model(
        agents(summarizer=in_turn(mixed, call("summarize", summaries=[]))), **SMALL_POOLS
    )
    session.publish(remarks(12))
    session.wait(30)
    answer = model.requests("summarizer")[1].last
    assert "Summary 2 was rejected: it must cite at least two" in answer
    assert "Summary 3 was rejected: it cites 000000000000" in answer
    assert "Summary 4 was rejected: it has" in answer
    assert states(session)[:5] == ["consumed"] * 4 + ["active"]


def test_a_pass_that_frees_nothing_is_repeated_only_after_growth(with_model):
    nothing = agents(summarizer=lambda _: call("summarize", summaries=[]))
    session, model = with_model(nothing, summarizer_retrigger_tokens=100, **SMALL_POOLS)
    for entries, passes in ((remarks(12), 1), (remarks(1, "e12", "f"), 1), (remarks(5, "f1", "g"), 2)):
        session.publish(entries)
        session.wait(30)
        assert len(model.requests("summarizer")) == passes


def test_the_users_standing_rules_are_never_offered(with_model):
    def observe(request):
        found = [
            {"content": text, "sourceEntryIds": [id], "relevance": "critical"}
            for id, _, text in request.sources
        ]
        return call("record_observations", observations=found)

    session, model = with_model(agents(observer=observe), **SMALL_POOLS)
    session.publish(Chat(prefix="u").user("Never touch prod.").entries + remarks(20, "u1"))
    session.wait(30)
    assert "prod" not in model.requests("summarizer")[0].last
    assert "user: Never touch prod." in session.render()


def test_a_forced_pass_takes_the_whole_pool_and_its_focus(with_model):
    session, model = with_model(agents())
    session.publish(remarks(4))
    session.wait(30)
    session.reflect("the migration")
    session.wait(30)
    assert ["the migration" in request.last for request in model.requests("summarizer")] == [True]
    assert states(session) == ["consumed"] * 4


def test_a_forced_pass_needs_a_model(session):
    session.publish(remarks(4))
    with pytest.raises(BadInput, match="no model"):
        session.reflect()


def test_each_role_can_have_its_own_model(with_model, models):
    other = models.add(agents())
    session, model = with_model(agents(), summarizer_model=other.name, **SMALL_POOLS)
    session.publish(remarks(12))
    session.wait(30)
    assert {request.role for request in model.requests()} == {"observer"}
    assert {request.role for request in other.requests()} == {"summarizer"}


def test_the_default_pools_shrink_to_fit_a_small_window():
    small, huge = SessionSettings(agent_window=32_000), SessionSettings(agent_window=1_000_000)
    assert small.new_pool + small.old_pool < small.cap == 8000
    assert huge.new_pool < huge.old_pool == 40_000
