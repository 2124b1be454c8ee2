"""The rules that say whether the latest step is part of a loop.

Each rule asks for evidence that nothing moved: a new result, or a wait, gives the agent the benefit
of the doubt. So an agent that polls a dead job for ever is not noticed, unless it gets no connection.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from contemplator.core.intake.loops.step import REVERT, Step

WINDOW = 30  # the most steps that `detect` looks at
REPEATS = 3  # of one action with one result
FAILURES = 4  # of one kind; a second and a third try are ordinary debugging
UNANSWERED_POLLS = 12
ROUNDS = 3  # of a cycle
MAX_CYCLE_STEPS = 6


@dataclass(frozen=True, slots=True)
class Loop:
    kind: Literal["repeat", "failure", "alternation", "undo"]
    steps: tuple[Step, ...]  # the evidence, oldest first
    text: str  # one factual sentence


def detect(steps: Sequence[Step]) -> Loop | None:
    """The loop that the last of `steps` (one branch, oldest first) is part of, if there is one."""
    recent = list(steps)[-WINDOW:]
    if not recent:
        return None
    return (
        _undo(recent) or _alternation(recent) or _repeat(recent) or _failure(recent) or _dead_server(recent)
    )


def _repeat(steps: list[Step]) -> Loop | None:
    """One action keeps giving one result, and whatever came between had been done before too."""
    last = steps[-1]
    moves = [_move(step) for step in steps]
    same: list[Step] = []
    for index, step in reversed(list(enumerate(steps))):
        if step.waiting:
            break
        if moves[index] == moves[-1]:
            same.insert(0, step)
        elif step.action == last.action or moves[index] not in moves[:index]:
            break
    if len(same) < REPEATS:
        return None
    return Loop("repeat", tuple(same), f"{_ran(last)} {len(same)} times with the same result{_ending(last)}")


def _failure(steps: list[Step]) -> Loop | None:
    """One failure keeps coming back, and nothing that met it has had another outcome since."""
    last = steps[-1]
    if last.failure is None or _is_poll(steps, len(steps) - 1):
        return None
    same: list[Step] = []
    for index, step in enumerate(steps):
        if step.failure == last.failure:
            if not _is_poll(steps, index):
                same.append(step)
        elif any(_retries(step, earlier) for earlier in same):
            same.clear()
    if len(same) < FAILURES:
        return None
    attempts = f"{len(same)} times"
    if any(step.label != last.label for step in same) and last.label:
        attempts += f", last with `{last.label}`"
    elif last.label:
        attempts += f" on `{last.label}`"
    return Loop("failure", tuple(same), f"`{last.tool}` failed in the same way {attempts}{_ending(last)}")


def _dead_server(steps: list[Step]) -> Loop | None:
    """Requests of any kind keep going to a server that does not answer. Waiting for one to start gets longer."""
    last = steps[-1]
    unanswered: list[int] = []
    for index, step in enumerate(steps if last.unreachable else ()):
        if step.server == last.server:
            unanswered = [*unanswered, index] if step.unreachable else []
    polls = sum(_is_poll(steps, index) for index in unanswered)
    if len(unanswered) - polls < FAILURES and len(unanswered) < UNANSWERED_POLLS:
        return None
    text = f"`{last.server}` has not answered {len(unanswered)} requests, last `{last.label}`{_ending(last)}"
    return Loop("failure", tuple(steps[index] for index in unanswered), text)


def _alternation(steps: list[Step]) -> Loop | None:
    """The latest steps are one short cycle, with the same results in every round."""
    moves = [_move(step) for step in steps]
    for length in range(2, MAX_CYCLE_STEPS + 1):
        cycle, span = moves[-length:], steps[-length * ROUNDS :]
        if moves[-length * ROUNDS :] != cycle * ROUNDS or len(span) < length * ROUNDS:
            continue
        if len(set(cycle)) == 1 or any(step.waiting for step in span):
            return None
        first, second, *others = span[-length:]
        names = f"{_name(first)}, then {_name(second)}" + (f", then {len(others)} more" if others else "")
        failed = next((step for step in reversed(span) if step.error), first)
        text = f"The same {length} steps ran {ROUNDS} times with the same results ({names}){_ending(failed)}"
        return Loop("alternation", tuple(span), text)
    return None


def _undo(steps: list[Step]) -> Loop | None:
    """A change is undone. Through the shell that is also how a fix is taken out, to see a test fail without it.

    So there it counts only if nothing was run in between, or once it has been put back and undone again.
    """
    loop, last = _reversal(steps), steps[-1]
    if not loop or not last.is_command:
        return loop
    earlier = (steps[: index + 1] for index, step in enumerate(steps[:-1]) if step.file == last.file)
    reversals = len(list(filter(_reversal, earlier)))
    if reversals == 1:  # the fix goes back in
        return None
    was_tried = any(not step.changes for step in steps[steps.index(loop.steps[0]) :])
    return None if was_tried and not reversals else loop


def _reversal(steps: list[Step]) -> Loop | None:
    """The last step puts back text that an earlier step replaced."""
    last = steps[-1]
    if not last.changes:
        return None
    earlier = [step for step in steps[:-1] if step.changes and step.file == last.file]
    reverses = {(change.after, change.before) for change in last.changes}
    for index, step in reversed(list(enumerate(earlier))):
        # Adding lines and taking them out again is how debug output is used.
        if any((c.before, c.after) in reverses and not c.only_adds for c in step.changes):
            return Loop(
                "undo", (step, last), f"`{last.tool}` changed `{last.file}` and then changed it back."
            )
        if step.changes == last.changes != (REVERT,) and any(
            REVERT in later.changes for later in earlier[index:]
        ):
            text = f"`{last.tool}` made a change to `{last.file}` again that it had made and reverted."
            return Loop("undo", (*earlier[index:], last), text)
        if last.changes[0].before is None and step.changes == last.changes != (REVERT,):
            if step is earlier[-1]:
                return None
            text = f"`{last.tool}` put `{last.file}` back to what it held before it was changed."
            return Loop("undo", (*earlier[index:], last), text)
    return None


def _move(step: Step) -> tuple[str, str]:
    return step.action, step.result


def _is_poll(steps: list[Step], index: int) -> bool:
    """A step that waits, or that looks again straight after a wait."""
    return steps[index].waiting or (index > 0 and steps[index - 1].waiting)


def _retries(step: Step, earlier: Step) -> bool:
    return step.tool == earlier.tool and step.target == earlier.target


def _ran(step: Step) -> str:
    return f"`{step.tool}` ran `{step.label}`" if step.label else f"`{step.tool}` ran"


def _name(step: Step) -> str:
    name = f"{step.tool} {step.label}".strip()
    return f"`{name}`" if len(name) <= 50 else f"`{name[:49]}…`"


def _ending(step: Step) -> str:
    return f": {step.error}" if step.error else "."
