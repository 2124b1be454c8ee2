"""Random trees, late results, duplicates and failures, against the rules of the ledger."""

import random
import re

import pytest

from contemplator import Entry, ToolCall
from contemplator.core.due import due
from contemplator.core.intake import fork
from contemplator.core.ledger import branches
from contemplator.core.ledger.branch import Branch
from contemplator.core.render.recall import recall
from contemplator.core.render.render import render
from contemplator.core.text import tokens
from contemplator_events.types.conversation import LeafMoved, MemoryRetracted, SessionConfigured
from contemplator_events.types.results import EntryEdited, ObservationsRecorded
from contemplator_events.types.work import JobFailed, JobStarted
from tests.support.sessions import History

SEEDS = range(30)


def simulate(seed, retractions=True, edits=False):
    """Workers plan on what they see, and their results land later, twice, or never."""
    rng, history, in_flight = random.Random(seed), History(), []
    ledger = history.ledger
    history.add(SessionConfigured(values={"model": "m", "observe_after_tokens": 30}))

    def say():
        leaf, name = ledger.leaf, f"e{len(ledger.nodes)}"
        fields = {
            "role": rng.choice(["user", "assistant"]),
            "text": f"<{name}> " + "words " * rng.choice([1, 5, 60]),
        }
        if leaf and leaf.entry.calls and rng.random() < 0.8:
            fields |= {"role": "tool", "tool": "edit", "call_id": "c", "is_error": rng.random() < 0.3}
        elif rng.random() < 0.3:
            fields = {
                "role": "assistant",
                "calls": [ToolCall(id="c", name="edit", arguments={"path": f"<{name}>"})],
            }
        history.publish([Entry(id=name, parent=leaf.id if leaf else None, own=rng.random() < 0.05, **fields)])

    def plan_observation():
        branch = ledger.current()
        start = rng.choice([0, 0, 0, 1, 2])  # the oldest entries may have been set aside
        if not (covers := [node.id for node in branch.uncovered()][start : start + rng.randint(1, 6)]):
            return
        depth = ledger.nodes[covers[0]].depth
        earlier = [line.id for line in branch.pool.stored() if line.anchor.depth < depth]
        observations = [
            (
                f"<{name}> seen {rng.random()}",
                name,
                {"supersedes": rng.sample(earlier, 1) if supersede else ()},
            )
            for name in covers
            if rng.random() < 0.6 and (supersede := bool(earlier) and rng.random() < 0.1) is not None
        ]
        in_flight.append(lambda: history.observe(covers, *observations))

    def plan_summary():
        lines = list(ledger.current().pool.stored())
        if len(lines) >= 2:
            chosen = rng.sample(lines, rng.randint(2, min(4, len(lines))))
            anchor = max((line.anchor for line in chosen), key=lambda node: node.depth).id
            text = f"summary {rng.random()}"
            in_flight.append(lambda: history.summarize(anchor, text, [line.id for line in chosen]))

    def land():
        if in_flight:
            result = rng.choice(in_flight)
            result()
            if rng.random() < 0.8:
                in_flight.remove(result)

    def fail():
        run, inputs = f"run{ledger.position}", [node.id for node in ledger.current().uncovered()][:2]
        history.add(JobStarted(run=run, role="observer", at=0, position=ledger.position, inputs=inputs))
        history.add(
            JobFailed(run=run, at=0, kind="reply", cause="garbage", aside_until=rng.choice([0, 1000]))
        )

    def move():
        history.add(LeafMoved(leaf=rng.choice([None, *ledger.nodes, *list(ledger.nodes)[-5:] * 4])))

    def retract():
        if retractions and ledger.nodes:
            history.add(MemoryRetracted(id=rng.choice([*ledger.memories, *ledger.digests])))

    def edit():
        if ledger.leaf:
            target = rng.choice(list(ledger.leaf.lineage())[: rng.choice([3, 100])])
            history.add(
                EntryEdited(anchor=ledger.leaf.id, target=target.id, at=0, text=rng.choice([None, "new"]))
            )

    steps = {say: 40, plan_observation: 16, plan_summary: 8, land: 22, fail: 2, move: 5, retract: 2}
    steps |= {edit: 3, retract: 5} if edits else {}
    for _ in range(150):
        rng.choices(list(steps), list(steps.values()))[0]()
        if rng.random() < 0.5:
            yield history
    yield history


def leaves(ledger):
    parents = {node.parent for node in ledger.nodes.values()}
    return [node for node in ledger.nodes.values() if node not in parents]


def picture(ledger):
    branch = ledger.current()
    pool = [line.id for line in branch.pool.newest()]
    state = (
        bytes(branch.covered),
        branch.backlog_tokens,
        branch.pool.tokens,
        branch.consumed_by,
        branch.modified_files,
    )
    return pool, state, due(ledger, 10), render(ledger, ledger.leaf, 700).text


@pytest.mark.parametrize("seed", SEEDS)
def test_an_incremental_fold_equals_a_fold_from_zero(seed):
    for step, history in enumerate(simulate(seed)):
        history.ledger.current()
        if step % 6 == 0:
            assert picture(history.ledger) == picture(history.replayed())


def state_of(branch):
    """All but the order in which lines came, and what is only there for speed."""
    left_out = ("arrivals", "indexed_arrivals", "_first_uncovered")
    return {name: value for name, value in vars(branch).items() if name not in left_out} | {
        "pool": vars(branch.pool)
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_a_branch_from_a_checkpoint_equals_one_from_the_root(seed, monkeypatch):
    monkeypatch.setattr(branches, "CHECKPOINT_ENTRIES", (1, 4))
    rng = random.Random(seed)
    for history in simulate(seed, edits=True):
        ledger = history.ledger
        ledger.branches.checkpoints(ledger, ledger.current())
        for leaf in (ledger.leaf, rng.choice([None, *list(ledger.nodes.values())[-6:]])):
            whole = Branch(frozenset(ledger.retracted), ledger.digest_lines)
            whole.advance(list(leaf.lineage())[::-1] if leaf else [], ledger.results, ledger.files)
            assert state_of(ledger.branch(leaf)) == state_of(whole)


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_leaks_across_branches(seed):
    *_, history = simulate(seed)
    for leaf in leaves(history.ledger):
        path = {node.id for node in leaf.lineage()}
        assert set(re.findall(r"<(e\d+)>", render(history.ledger, leaf).text)) <= path
        branch = history.ledger.branch(leaf)
        for line in branch.memories.values():
            assert {source.id for source in recall(history.ledger, branch, line.id).sources} <= path


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_is_observed_or_consumed_twice_on_a_branch(seed):
    *_, history = simulate(seed)
    for leaf in leaves(history.ledger):
        branch = history.ledger.branch(leaf)
        live = [line.memory for id, line in branch.memories.items() if id not in branch.withdrawn]
        observed = [source for memory in live for source in memory.sources]
        consumed = [
            id for memory in live if memory.id not in history.ledger.retracted for id in memory.consumes
        ]
        assert len(observed) == len(set(observed))
        assert len(consumed) == len(set(consumed))
        assert branch.pool.lines.keys().isdisjoint(consumed)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_render_leaves_no_gap_and_keeps_its_cap(seed):
    *_, history = simulate(seed, retractions=False)
    ledger, cap = history.ledger, random.Random(seed).choice([500, 800, 30_000])
    for leaf in leaves(ledger):
        text, branch = render(ledger, leaf, cap).text, ledger.branch(leaf)
        assert tokens.count(text) <= cap
        reached = set()
        ids = [*re.findall(r"^\[(\w{12})\]", text, re.M), *branch.superseded_by]
        for id in ids:
            found = recall(ledger, branch, id)
            reached.update(source.id for source in found.sources)
            ids += [memory.id for memory in found.cites]
        read_by_a_model = {
            id
            for event in history.events
            if isinstance(event, ObservationsRecorded) and branch.holds(ledger.nodes[event.anchor])
            for id in event.covers
        }
        for node in leaf.lineage():
            dismissed = (
                node.id in read_by_a_model and branch.covered[node.depth] and node.entry.role != "user"
            )
            assert node.id in reached or node.entry.own or dismissed


@pytest.mark.parametrize("seed", SEEDS)
def test_a_fork_has_the_memory_of_its_path(seed):
    *_, history = simulate(seed)
    for leaf in leaves(history.ledger):
        child, path = History(), list(leaf.lineage())[::-1]
        for event in [
            *(node.entry for node in path),
            *fork.inherited(history.ledger, {node.id for node in path}),
        ]:
            child.add(event)
        assert render(child.ledger, child.ledger.leaf).text == render(history.ledger, leaf).text
