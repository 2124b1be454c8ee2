import pytest
from hypothesis import given
from hypothesis import strategies as st

from contemplator import BadInput
from contemplator.core.search.session import search_conversation, search_memories
from contemplator_events.types.conversation import LeafMoved
from tests.support.sessions import Chat, History

TEXTS = [
    "call getUserById before rendering",
    "the flag max_retry_count is ignored",
    "see src/tui/theme-selector.ts:42",
    "数据库连接失败了请重试",
    "設定ファイルを確認してください",
    "deployments were running slowly at the café",
    "prefer a->b over the dot",
    "pass --force-with-lease",
]


@pytest.mark.parametrize(
    ("query", "index"),
    [
        ("getUserById", 0), ("user by id", 0), ("get_user_by_id", 0), ("max_retry_count", 1), ("maxRetryCount", 1),
        ("src/tui/theme-selector.ts", 2), ("theme-selector", 2), ("连接", 3), ("库", 3), ("ファイル", 4),
        ("deployment runs", 5), ("cafe", 5), ("->", 6), ("--force-with-lease", 7),
    ],
)  # fmt: skip
def test_identifiers_paths_and_cjk_are_found(session, query, index):
    chat = Chat()
    for text in TEXTS:
        chat.user(text)
    session.publish(chat.entries)
    assert session.search(query)[0].text == TEXTS[index]
    assert session.search_conversation(query)[0].text == TEXTS[index]


@given(st.text() | st.text("\"'*^():-+{}NEAR OR AND NOT\x00 a"))
def test_no_query_is_a_syntax_error(query):
    ledger = History(Chat().user("a NEAR b")).ledger
    assert len(search_memories(ledger, ledger.current(), query, 3)) <= 1
    assert len(search_conversation(ledger, ledger.current(), query, 3)) <= 1


def test_consumed_memories_are_found():
    history = History(Chat().agent("a").agent("b"))
    ids = history.observe(["e1", "e2"], ("the zebra cache", "e1"), ("other", "e2"))
    history.summarize("e2", "things", ids)
    assert [line.id for line in search_memories(history.ledger, history.ledger.current(), "zebra", 8)] == ids[
        :1
    ]


def test_search_follows_the_branch_and_its_growth(session):
    session.publish(Chat().user("root").user("zebra one").entries)
    assert len(session.search("zebra")) == len(session.search_conversation("zebra")) == 1
    session.publish(Chat("e1", "f").user("zebra two").entries)
    assert [hit.text for hit in session.search("zebra") + session.search_conversation("zebra")] == [
        "zebra two"
    ] * 2


def test_tool_arguments_are_searched_but_our_own_output_is_not(session):
    session.publish(Chat().tool("bash", "done", command="make zebra").tool("recall", "zebra", id="x").entries)
    assert [hit.id for hit in session.search_conversation("zebra")] == ["e1"]


def test_a_forgotten_memory_is_not_found_but_can_be_recalled(session):
    session.publish(Chat().user("the zebra is blue").entries)
    memory = session.search("zebra")[0]
    session.forget(memory.id)
    assert session.search("zebra") == []
    assert "zebra" not in session.render()
    assert session.recall(memory.id).memory.state == "retracted"


def test_a_limit_below_one_is_refused(session):
    with pytest.raises(BadInput, match="limit"):
        session.search("x", limit=0)


def found(history, query):
    """The texts that the search of memories finds, and those that the search of the conversation does."""
    ledger, branch = history.ledger, history.ledger.current()
    return (
        [line.memory.text for line in search_memories(ledger, branch, query, 8)],
        [node.entry.text for node in search_conversation(ledger, branch, query, 8)],
    )


@pytest.mark.parametrize(
    ("query", "text", "other"),
    [
        ("किताब", "यह किताब है", "यह कुतुब है"),
        ("re\u0301sume\u0301.pdf", "open r\u00e9sum\u00e9.pdf", "open the door"),
        ("r\u00e9sum\u00e9", "open re\u0301sume\u0301.pdf", "open the door"),
        ("\u1112\u1161\u11ab\u1100\u1173\u11af", "\ud55c\uae00 file", "another file"),
        ("\u30ac\u30a4\u30c9", "\u30ab\u3099\u30a4\u30c8\u3099.md", "another file"),
        ("warning", "\u26a0\ufe0fwarning", "another file"),
    ],
)
def test_combining_marks_are_kept_and_text_is_normalised(query, text, other):
    assert found(History(Chat().user(text).user(other)), query) == ([text], [text])


def test_many_matches_on_an_abandoned_branch_hide_none_on_this_one():
    history, side = History(Chat().user("the zebra")), Chat("e1", "side")
    for number in range(450):
        side.user(f"zebra {number}")
    history.publish(side.entries)
    assert len(found(history, "zebra")[0]) == 8
    history.add(LeafMoved(leaf="e1"))
    assert found(history, "zebra") == (["the zebra"], ["the zebra"])


@pytest.mark.parametrize(
    ("query", "names_the_date"),
    [
        ("exit code 5", False), ("port 2026", False), ("it may fail", False), ("in May", False),
        ("on 5 January", True), ("January 5th", True), ("2026-01-05", True), ("in 2026", True), ("january", True),
    ],
)  # fmt: skip
def test_a_date_counts_only_when_the_query_names_one(query, names_the_date):
    hits = ["hello"] if names_the_date else []
    assert found(History(Chat().user("hello")), query) == (hits, hits)  # said on 5 January 2026
