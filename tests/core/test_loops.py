import pytest

from contemplator import ToolCall
from contemplator.core.intake.loops import WINDOW, detect, step
from contemplator.core.text.clean import clean_json
from contemplator_events.types.conversation import EntryRecorded
from tests.support.sessions import CLASSIFIER

FAILED = "E   AssertionError: expected 2\n1 failed, 4 passed in 0.31s"


def call(tool, arguments, result="", is_error=False):
    answer = EntryRecorded(
        id="result", role="tool", text=result, is_error=is_error, at=0, tokens=0, digest=""
    )
    arguments = clean_json(arguments if isinstance(arguments, dict) else {"input": arguments})
    return step("call", CLASSIFIER.classify(ToolCall(id="c", name=tool, arguments=arguments)), answer)


def bash(command, result="", is_error=False):
    return call("bash", {"command": command}, result, is_error)


def edit(old, new, path="app.py"):
    return call("edit", {"path": path, "edits": [{"oldText": old, "newText": new}]}, "Edited.")


def write(content):
    return call("write", {"path": "app.py", "content": content}, "Written.")


def after_edits(checks):
    return [each for n, check in enumerate(checks) for each in (edit(f"old {n}", f"new {n}"), check)]


def never_loops(steps):
    return all(detect(steps[:end]) is None for end in range(len(steps) + 1))


def test_the_same_action_with_the_same_result_three_times_is_a_repeat():
    steps = [bash("pytest -x", FAILED, True)] * 3
    loop = detect(steps)
    assert never_loops(steps[:2])
    assert (loop.kind, loop.steps) == ("repeat", tuple(steps))
    assert loop.text == "`bash` ran `pytest -x` 3 times with the same result: E AssertionError: expected 2"


@pytest.mark.parametrize(
    "noise",
    ["took {}.5s", "{} ms", "at 0x7f00ab{}", "pid {}", "/tmp/tmpab{}/x", "2025-01-01T10:00:{:02}.1Z"],
)
def test_timings_addresses_pids_and_temporary_names_do_not_hide_a_repeat(noise):
    assert detect([bash("make", noise.format(n)) for n in (8, 9, 10)]).kind == "repeat"


def test_going_back_over_old_ground_does_not_hide_a_repeat():
    a, b, c = bash("cat a", "a"), bash("cat b", "b"), bash("cat c", "c")
    assert detect([b, c, a, b, a, c, a]).steps == (a, a, a)


def test_a_loop_that_the_last_step_left_is_not_reported():
    assert detect([*[bash("pytest", FAILED, True)] * 5, bash("cat app.py", "x")]) is None


@pytest.mark.parametrize("is_error", [True, False])
def test_a_failure_that_survives_four_edits_is_a_loop_flagged_or_not(is_error):
    steps = after_edits(bash("./run", f"app.py:{n}: KeyError: 'id'", is_error) for n in range(4))
    loop = detect(steps)
    assert never_loops(steps[:-1])
    assert (loop.kind, loop.steps) == ("failure", tuple(steps[1::2]))
    assert "KeyError: 'id'" in loop.text


@pytest.mark.parametrize(
    ("tool", "output", "cause"),
    [
        ("edit", 'Validation failed:\n  - newText: is required\n{\n  "path": "a"\n}', "newText: is required"),
        ("bash", "E\nKeyError: 'id'\n\nRan 7 tests in 0.1s\n\nFAILED (errors=1)", "KeyError: 'id'"),
        ("bash", "built\nport 80 is taken\nWaiting for the debugger to disconnect...\n", "port 80 is taken"),
        ("bash", "..F\n1 failed, 2 passed\nnpm notice new", "1 failed, 2 passed"),
    ],
)
def test_a_loop_quotes_the_cause_and_not_what_follows_it(tool, output, cause):
    arguments = {"command": "check"} if tool == "bash" else {"path": "a"}
    assert detect([call(tool, arguments, output, True)] * 3).text.endswith(cause)


def test_different_commands_that_meet_the_same_failure_are_a_loop():
    steps = [bash(f"pip install {flag} x", "ERROR: no match for x", True) for flag in ("", "-U", "-q", "-v")]
    assert detect(steps).kind == "failure"


def test_a_success_in_between_clears_earlier_failures():
    red, green = bash("pytest", FAILED, True), bash("pytest", "5 passed")
    assert never_loops(after_edits([red, red, green, red, red]))


def test_failures_older_than_the_window_are_forgotten():
    red = bash("pytest", FAILED, True)
    reading = [bash(f"cat {n}", str(n)) for n in range(WINDOW)]
    assert never_loops([*after_edits([red] * 3), *reading, red])


@pytest.mark.parametrize("length", [2, 3, 6])
def test_three_rounds_of_a_cycle_are_an_alternation(length):
    steps = [bash(f"cat {n}", str(n)) for n in range(length)] * 3
    assert never_loops(steps[:-1])
    assert (detect(steps).kind, detect(steps).steps) == ("alternation", tuple(steps))


def test_an_edit_and_its_reverse_are_an_undo_in_either_format():
    made = call("edit", {"path": "app.py", "oldText": "x = 1", "newText": "x = 2"})
    undone = edit("x = 2", "x = 1")
    loop = detect([made, bash("pytest", FAILED, True), undone])
    assert (loop.kind, loop.steps) == ("undo", (made, undone))
    assert "app.py" in loop.text


def test_writing_a_file_back_to_earlier_content_is_an_undo():
    assert detect([write("a"), write("b"), write("a")]).kind == "undo"
    assert never_loops([write("a"), write("a"), write("b")])


def test_a_reverse_edit_that_failed_or_is_in_another_file_undoes_nothing():
    refused = call("edit", {"path": "app.py", "oldText": "b", "newText": "a"}, "No match.", True)
    assert never_loops([edit("a", "b"), refused, edit("b", "a", "other.py")])


def test_adding_debug_output_and_removing_it_is_not_a_loop():
    assert never_loops([edit("f(x)", "print(x)\nf(x)"), edit("print(x)\nf(x)", "f(x)")])


@pytest.mark.parametrize(
    "poll",
    [
        [bash("sleep 30 && cat result", "cat: result: No such file or directory", True)],
        [bash("cd app && tail -n 5 progress", "compiling")],
        [bash("cat build.log", "compiling")],
        [bash("gh run view 7", "build")],
        [bash("systemctl status app", "activating")],
        [bash("sleep 5"), bash("curl app/health", "curl: (7) Failed to connect", True)],
        [call("job", {"id": 7}, '{"status": "running"}')],
        [call("wait_for_job", {"id": 7})],
    ],
)
def test_polling_is_not_a_loop(poll):
    assert never_loops(poll * 10)


@pytest.mark.parametrize("command", ["pytest | tail -n 5", "pytest > test.log", "git status"])
def test_a_command_that_only_resembles_polling_can_loop(command):
    assert detect([bash(command, "same")] * 3).kind == "repeat"


def test_tests_that_are_getting_better_are_not_a_loop():
    runs = [bash("pytest", f"AssertionError: no\n{n} failed in 1s", True) for n in range(9, 0, -1)]
    assert never_loops(runs)
    assert never_loops(after_edits(runs))


def test_a_check_that_passes_after_each_edit_is_not_a_loop():
    assert never_loops(after_edits([bash("npm run check", "Found 0 errors.")] * 10))


def test_different_edits_with_the_same_success_line_are_not_a_loop():
    assert never_loops([edit(f"old {n}", f"new {n}") for n in range(10)])


def test_searches_that_find_nothing_are_not_a_loop():
    nothing = "(no output)\n\nCommand exited with code 1"
    assert never_loops([bash(f"grep name{n} app.py", nothing, True) for n in range(10)])


def test_reading_a_file_that_quotes_an_error_is_not_a_failure():
    assert never_loops(after_edits([call("read", {"path": "notes.md"}, "KeyError: 'id'")] * 10))


def test_huge_results_are_told_apart_by_their_ends_and_length():
    body = "line\n" * 1_000_000
    assert never_loops([bash("make", body + str(n)) for n in range(3)])
    assert never_loops([bash("make", body * n) for n in (1, 2, 3)])
    assert len(repr(bash("make", body))) < 1000


@pytest.mark.parametrize("value", [None, 7, "text", [None, [1]], {"oldText": 1}, [{"newText": []}]])
def test_arguments_of_any_shape_make_a_step(value):
    for arguments in (value, {"command": value}, {"path": "a", "edits": value, "content": value}):
        assert detect([call("tool", arguments)] * 3).kind == "repeat"


def test_arguments_nested_deeply_make_a_step():
    arguments = {}
    for _ in range(500):
        arguments = {"inner": arguments}
    assert call("tool", arguments).action


def test_the_text_is_one_short_line_of_valid_unicode():
    long = "\ud83d x\n" * 500
    a, b, c, d = (call(long, {"command": n + long}, "Error: " + "y" * 500, True) for n in "abcd")
    for steps in ([a] * 3, [a, b, c] * 3, [a, b, c, d]):
        text = detect(steps).text
        assert len(text.encode().decode()) <= 310
        assert "\n" not in text


@pytest.mark.parametrize(
    "commands",
    [
        ["sed -i 's/limit = 1/limit = 2/' app.py", "sed -i 's|limit = 2|limit = 1|g' app.py"],
        ["sed -i s/a/b/ app.py", "git checkout -- app.py", "sed -i s/a/b/ app.py"],
        [f"cat > app.py <<E\n{text}\nE" for text in "aba"],
    ],
)
def test_an_edit_that_is_made_and_undone_through_the_shell_is_a_loop(commands):
    loop = detect([bash(command) for command in commands])
    assert loop.kind == "undo"
    assert "`app.py`" in loop.text


def test_taking_a_fix_out_to_see_the_test_fail_is_no_loop_until_it_is_done_again():
    fix, unfix = bash("sed -i s/a/b/ app.py"), bash("sed -i s/b/a/ app.py")
    steps = [
        fix,
        bash("pytest", "5 passed"),
        unfix,
        bash("pytest", FAILED),
        fix,
        bash("pytest -q", "5 passed"),
    ]
    assert never_loops(steps)
    assert detect([*steps, unfix]).kind == "undo"


def test_a_revert_and_then_another_edit_is_no_loop():
    assert never_loops(
        [bash("sed -i s/a/b/ app.py"), bash("git restore app.py"), bash("sed -i s/a/c/ app.py")]
    )


def test_requests_to_a_dead_server_are_a_loop_until_it_answers():
    def ask(number, answer="curl: (7) Failed to connect to localhost port 3000 after {} ms"):
        return bash(f"curl -s localhost:3000/api/{'x' * number}", answer.format("y" * number))

    assert "`localhost:3000` has not answered 4 requests" in detect(list(map(ask, range(4)))).text
    assert never_loops([ask(1), ask(2), ask(3, "200 OK"), ask(4), ask(5)])
    assert detect([bash("sleep 5"), ask(1)] * 12).kind == "failure"
