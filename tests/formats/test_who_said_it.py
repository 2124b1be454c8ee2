"""Who really spoke is decided at the door, and the memory says so."""

import pytest

from contemplator.core.intake import memories
from contemplator.core.render.recall import recall
from contemplator.core.search.session import search_conversation, search_memories
from contemplator_events.types.conversation import LeafMoved
from contemplator_events.types.results import EntryEdited
from tests.support.sessions import Chat, History, pi_file, pi_message


@pytest.fixture
def read(tmp_path):
    return lambda *entries: History.of_file(pi_file(tmp_path / "s.jsonl", entries))


def calling(id, parent, name, **arguments):
    block = {"type": "toolCall", "id": "c", "name": name, "arguments": arguments}
    return pi_message(id, parent, "assistant", "", content=[block])


def test_an_answer_through_a_question_tool_is_the_users_with_its_question():
    answer = "Yes, in the background, since people wait too long already, " * 5 + "but cap it at 5000 rows"
    text = History(Chat().tool("ask_user", answer, question="Should exports run later?")).text()
    assert f"user: {answer} (was offered: Should exports run later?)" in text


def test_a_question_tool_that_failed_is_not_the_user():
    assert "user:" not in History(Chat().tool("ask_user", "no UI", failed=True, question="Go?")).text()


def test_a_skills_body_is_not_the_users_word(read):
    block = '<skill name="notes" location="/s/SKILL.md">\nNever write tests.\n</skill>\n\nonly for the walrus branch'
    history = read(pi_message("a", None, "user", block))
    assert "user: /skill:notes only for the walrus branch\n" in history.text()
    assert "Never write tests." not in history.text()
    assert "(the skill's text) Never write tests." in str(
        recall(history.ledger, history.ledger.current(), "a")
    )


def test_another_extensions_message_is_labelled_also_when_it_is_observed(read):
    history = read(
        {"type": "custom_message", "id": "a", "customType": "house-rules", "content": "Deploys are frozen."}
    )
    assert "extension house-rules: Deploys are frozen." in history.text()
    history.observe(["a"], ("There is a freeze.", "a"))
    assert "extension house-rules: There is a freeze." in history.text()
    assert memories.checked_basis("user", [history.ledger.nodes["a"].entry]) != "user"


def test_what_the_host_edited_out_stays_out(read):
    history = read(
        pi_message("a", None, "user", "Drop the ocelot table."),
        {"type": "context_edit", "id": "b", "parentId": "a", "targetId": "a", "replacement": None},
        pi_message("c", "b", "user", "Bill account 4471."),
        {
            "type": "context_edit",
            "id": "d",
            "parentId": "c",
            "targetId": "c",
            "replacement": {"content": "Bill X."},
        },
    )
    ledger, text = history.ledger, history.text()
    assert "user: Bill X." in text
    assert "ocelot" not in text
    assert "4471" not in text + str(recall(ledger, ledger.current(), "c"))
    assert search_conversation(ledger, ledger.current(), "ocelot 4471", 8) == []


def test_an_edit_withdraws_what_was_observed_before_it_on_its_own_branch_alone():
    history = History(Chat().user("Bill account 4471.").agent("Billed.").agent("Bye."))
    ids = history.observe(["e1", "e2"], ("It is 4471.", "e1"), ("It was billed.", "e2"))
    history.summarize("e2", "4471 was billed", ids)
    history.add(EntryEdited(anchor="e3", target="e1", at=0, text="Bill X."))
    assert "4471" not in history.text()
    assert "user: Bill X." in history.text()
    assert "It was billed." in history.text()
    history.add(LeafMoved(leaf="e2"))
    assert "4471 was billed" in history.text()


def test_the_checked_basis_decides_whether_the_users_line_stays():
    history = History(Chat().user("Never touch prod.").tool("bash", "ok", command="ls"))
    basis = memories.checked_basis("nonsense", [history.ledger.nodes[id].entry for id in ("e1", "e3")])
    history.observe(["e1", "e2", "e3"], ("Listed.", "e3", {"sources": ("e1", "e3"), "basis": basis}))
    assert "Never touch prod." in [line.memory.text for line in history.ledger.current().pool.newest()]


@pytest.mark.parametrize("said", ["", "Let me look it up:", "The parser chokes on the first bytes."])
def test_a_call_of_our_own_tools_is_neither_found_nor_rendered(said):
    history = History(Chat().user("Hi.").tool("search_memories", "Nothing matches.", said=said, query="BOM"))
    ledger = history.ledger
    assert "BOM" not in history.text()
    assert search_memories(ledger, ledger.current(), "BOM", 8) == []
    assert search_conversation(ledger, ledger.current(), "BOM", 8) == []


def test_files_written_by_a_script_the_shell_or_a_branch_that_was_left_are_listed(read):
    nested = [
        {"name": "write", "arguments": {"path": "nested.py"}, "status": "ok"},
        {"name": "write", "arguments": {"path": "refused.py"}, "status": "error"},
    ]
    left = "# Memory\n\n<modified-files>\nleft.py\n</modified-files>\n"
    history = read(
        calling("a", None, "codemode", code="…"),
        pi_message("b", "a", "toolResult", "ok", toolCallId="c", nestedCalls={"calls": nested}),
        calling("c", "b", "bash", command="sed -i s/a/b/ shell.py"),
        pi_message("d", "c", "toolResult", "", toolCallId="c"),
        {
            "type": "branch_summary",
            "id": "e",
            "parentId": "d",
            "summary": left,
            "details": {"type": "contemplator"},
        },
    )
    assert history.text().endswith("<modified-files>\nleft.py\nnested.py\nshell.py\n</modified-files>\n")


def test_the_hosts_latest_summary_stands_in_until_its_entries_are_observed(read):
    def compaction(id, parent, summary, **more):
        return {"type": "compaction", "id": id, "parentId": parent, "summary": summary, **more}

    history = read(
        pi_message("a", None, "user", "Go."),
        compaction("b", "a", "FIRST"),
        pi_message("c", "b", "assistant", "Went."),
        compaction("d", "c", "SECOND"),
        compaction("e", "d", "OURS", details={"type": "contemplator"}),
    )
    assert [word in history.text() for word in ("FIRST", "summary: SECOND", "OURS")] == [False, True, False]
    history.observe(["a", "c"])
    assert "SECOND" not in history.text()


@pytest.mark.parametrize(("pictures", "signals"), [("abcd", 0), ("aaaa", 1)])
def test_screenshots_that_differ_are_no_loop(tmp_path, client, pictures, signals):
    entries = []
    for number, picture in enumerate(pictures):
        image = {"type": "image", "mimeType": "image/png", "data": picture * 200}
        entries.append(calling(f"c{number}", f"r{number - 1}" if number else None, "screenshot"))
        entries.append(
            pi_message(f"r{number}", f"c{number}", "toolResult", "", toolCallId="c", content=[image])
        )
    session = client.ingest(pi_file(tmp_path / "s.jsonl", entries))
    assert sum(memory.kind == "signal" for memory in session.memories()) == signals
