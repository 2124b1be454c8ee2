"""What a call does is decided at the door, whatever the host calls its tools."""

import pytest

from contemplator import ToolCall
from contemplator.core.render.render import render
from contemplator.core.settings import SessionSettings
from contemplator.core.text.shell import changed_paths
from contemplator.formats.calls import Classifier
from tests.support.sessions import Chat, History

PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-x\n+y\n*** Add File: b.py\n+z\n*** End Patch"


def classify(name, arguments, **settings):
    return Classifier(SessionSettings(**settings)).classify(ToolCall(id="c", name=name, arguments=arguments))


@pytest.mark.parametrize(
    ("name", "arguments", "kind", "paths"),
    [
        ("read", {"path": "a.py"}, "read", ["a.py"]),
        ("Read", {"file_path": "a.py"}, "read", ["a.py"]),
        ("peek", {"filePath": "a.py", "offset": 3}, "read", ["a.py"]),
        ("grep", {"path": "src", "pattern": "x", "limit": 3}, "other", []),
        (
            "MultiEdit",
            {"file_path": "a.py", "edits": [{"old_string": "x", "new_string": "y"}]},
            "write",
            ["a.py"],
        ),
        ("save", {"filename": "a.py", "content": "x"}, "write", ["a.py"]),
        ("str_replace_editor", {"command": "view", "path": "a.py"}, "read", ["a.py"]),
        ("str_replace_editor", {"command": "create", "path": "a.py", "file_text": "x"}, "write", ["a.py"]),
        ("apply_patch", {"input": PATCH}, "write", ["a.py", "b.py"]),
        ("Bash", {"command": "echo x > a.txt"}, "run", ["a.txt"]),
        ("remote", {"cmd": ["bash", "-lc", "touch 'a b'"]}, "run", ["a b"]),
        ("AskUserQuestion", {"questions": []}, "ask", []),
        ("choose", {"question": "Which?", "options": ["a"]}, "ask", []),
        ("mcp__wiki__ask_question", {"question": "What is it?"}, "other", []),
        ("helper", {"agent": "scout", "task": "Look."}, "delegate", []),
        ("TodoWrite", {"todos": []}, "plan", []),
        ("bash_output", {"id": "7"}, "wait", []),
        ("recall", {"id": "x"}, "own", []),
        ("mcp__contemplator__recall", {"id": "x"}, "own", []),
        ("mcp__other__recall", {"id": "x"}, "other", []),
        ("edit", {"path": 7, "edits": [3]}, "write", []),
    ],
)
def test_a_call_is_known_by_its_name_or_its_shape(name, arguments, kind, paths):
    call = classify(name, arguments)
    assert (call.kind, list(call.paths)) == (kind, paths)


def test_a_setting_names_more_tools_and_outranks_the_known_names():
    assert classify("stash", {"path": "a.py"}, tool_kinds={"stash": "write"}).written == ("a.py",)
    assert classify("question", {}, tool_kinds={"question": "other"}).kind == "other"


def test_our_tool_is_known_by_the_name_that_the_host_gave_it():
    names = {"recall": "om_recall"}
    assert [classify(name, {}, tool_names=names).kind for name in ("om_recall", "recall")] == ["own", "other"]


@pytest.mark.parametrize(
    ("command", "paths"),
    [
        ("pytest -q 2>&1 >/dev/null | tail", []),
        ("grep '>' a.py; echo \"a > b\" # > c", []),
        ("cat <<'EOF' > a.py\nif x > y: rm z\nEOF\nmv a.py b.py", ["a.py", "b.py"]),
        ("cd src && sed -i 's/a/b/' x.py y.py && cp x.py ../z.py", ["src/x.py", "src/y.py", "z.py"]),
        ("sed -n 1,5p x.py", []),
        ("sed -i -e s/a/b/ -e s/c/d/ x.py", ["x.py"]),
        ("date | sudo tee -a log.txt; rm -f $TMP *.pyc old.txt", ["log.txt", "old.txt"]),
        ("git checkout main; git checkout -- a.py; git restore --staged b.py", ["a.py"]),
        ("python - <<E\np = 'a.py'\nopen('r.py').read()\nopen(p, 'w').write('')\nE", ["a.py"]),
        ("python -c \"Path('a.py').write_text('')\"", ["a.py"]),
        (f"apply_patch <<'EOF'\n{PATCH}\nEOF", ["a.py", "b.py"]),
        ("echo 'never closed > a", ["a"]),
    ],
)
def test_the_files_that_a_command_changes(command, paths):
    assert changed_paths(command) == paths


def test_two_hosts_names_for_the_same_work_give_the_same_file_lists():
    pi = (
        Chat()
        .tool("read", "SECRET_BODY", path="a.py")
        .tool("edit", "ok", path="b.py", oldText="x", newText="y")
    )
    other = Chat().tool("Read", "SECRET_BODY", file_path="a.py")
    other.tool("Edit", "ok", file_path="b.py", old_string="x", new_string="y")
    for ledger in (History(pi).ledger, History(other).ledger):
        text = render(ledger, ledger.leaf).text
        assert "<read-files>\na.py\n</read-files>" in text
        assert "<modified-files>\nb.py\n</modified-files>" in text
        assert "SECRET_BODY" not in text
