"""Why the agent believes something: the life of a memory or a probe, or what became of an entry."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from contemplator.core.ledger import probes
from contemplator.core.ledger.branch import Branch
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.ledger.pool import Line
from contemplator.core.ledger.probes import Probe
from contemplator.core.ledger.tree import MAX_CALL_DISTANCE, Node
from contemplator.core.render import recall, render
from contemplator.core.render.recall import Memory, Passage
from contemplator.core.reports.views import probe_text
from contemplator.core.text.lines import clip, plural
from contemplator.replay import origin, steps, verify
from contemplator.replay.moment import state_text
from contemplator.replay.origin import Origin
from contemplator.replay.placement import place
from contemplator.replay.source import Recording
from contemplator_events.types.opinion import ContemplationRecorded, ProbeDelivered, ProbeRaised
from contemplator_events.types.results import Anchored, ObservationsRecorded

MAX_SHOWN = 12  # of each list, unless all is asked for
TEXT_CHARACTERS = 600

_MEANING = {
    "replaced": "a model observed its entry, and cited nothing from it",
    "withdrawn": "it rests on a retracted memory, or on an entry that the host has edited since",
    "skipped": "another result had already covered or consumed its inputs",
    "stored": "a review is found by search and recall, and never injected",
    "dropped": "the tool that it was imported from had taken it out of its pool",
}


@dataclass(frozen=True)
class Turn:
    """A change of state, the memories that took its place, and the event that caused it."""

    position: int
    state: str
    by: tuple[str, ...]
    event: str


@dataclass(frozen=True)
class Story:
    """`kind` is "memory", "range", "probe" or "entry". `now` says whether the agent would be shown it."""

    id: str
    kind: str
    origin: Origin | None
    now: str = ""
    memory: Memory | None = None
    probe: Probe | None = None
    life: tuple[Turn, ...] = ()
    compactions: tuple[int, ...] = ()
    covered_by: tuple[Memory, ...] = ()
    cites: tuple[Memory, ...] = ()
    supersedes: tuple[Memory, ...] = ()
    cited_by: tuple[Memory, ...] = ()
    probes: tuple[Probe, ...] = ()
    sources: tuple[Passage, ...] = ()
    more_sources: int = 0


def explain(recording: Recording, written_id: str) -> Story:
    ledger = recording.ledger()
    branch, some_id = ledger.current(), recall.bare_id(written_id)
    for result in ledger.results:
        if isinstance(result.event, ProbeRaised) and result.event.id == some_id:
            return _of_probe(recording, ledger, ledger.through(result.anchor), result.event)
    found = recall.recall(ledger, branch, written_id)
    if not found.memory:
        return _of_entry(recording, ledger, ledger.nodes[found.id])
    story = Story(
        found.id,
        "range",
        origin.RANGE,
        memory=found.memory,
        compactions=_compactions_with(recording, found.id),
        cites=found.cites,
        supersedes=found.supersedes,
        cited_by=found.cited_by,
        probes=tuple(probe for probe in probes.all_probes(ledger, branch) if found.id in probe.cites),
        sources=found.sources,
        more_sources=found.more_sources,
    )
    if not (line := branch.find(found.id) or ledger.line(found.id)):
        return story
    maker = next((result.event for result in ledger.results if line in result.lines), None)
    return replace(
        story,
        kind="memory",
        origin=origin.of_result(recording, ledger, maker) if maker else origin.DIGEST,
        now=_now(ledger, branch, line),
        life=tuple(
            Turn(step.position, change.state, change.by, steps.caption(step.event))
            for step in steps.walk(recording, Ledger())
            for change in step.changes
            if change.line.id == line.id
        ),
    )


def as_text(story: Story, full: bool = False) -> str:
    def section(title: str, items: Iterable[object], more: int = 0) -> str:
        texts = [str(item) if full else clip(str(item), TEXT_CHARACTERS) for item in items]
        shown = texts if full else texts[:MAX_SHOWN]
        if left := more + len(texts) - len(shown):
            shown.append(f"(and {left:,} more)")
        return "\n  ".join([title, *(text.replace("\n", "\n    ") for text in shown)]) if shown else ""

    head = probe_text(story.probe) if story.probe else str(story.memory or story.sources[0])
    parts = [head if full else clip(head, 4 * TEXT_CHARACTERS), story.now]
    run = story.origin.run if story.origin else None
    if story.compactions:
        parts.append(f"The agent was given it at compaction {', '.join(map(str, story.compactions))}.")
    if story.origin:
        parts.append("\n  ".join([story.origin.text, *(origin.cost_lines(run) if run else ())]))
    life = [f"{turn.position:>6}  {state_text(turn.state, turn.by)}  ← {turn.event}" for turn in story.life]
    parts += [
        "\n".join(["Life, by position:", *life]) if life else "",
        section("Covered by:", story.covered_by),
        section("Holds:" if story.kind == "range" else "Cites:", story.cites),
        section("Supersedes:", story.supersedes),
        section("Cited by:", [*story.cited_by, *map(probe_text, story.probes)]),
        section("Sources:", story.sources if story.kind != "entry" else (), story.more_sources),
        origin.request_text(run, full) if run and (full or story.kind != "entry") else "",
    ]
    return "\n\n".join(filter(None, parts))


def _now(ledger: Ledger, branch: Branch, line: Line) -> str:
    state, by = steps.fate(ledger, branch, line)
    if state != "active":
        meaning = f": {_MEANING[state]}" if state in _MEANING and (not by or state == "withdrawn") else ""
        if line.is_digest and line.anchor.entry.own:
            return "It is never in the active memory: its entry is contemplator's own output."
        return f"It is not in the active memory. It is {state_text(state, by)}{meaning}."
    placement = place(ledger, branch, render.render(ledger, ledger.leaf).text)
    if line.id in placement.shown:
        return "It is in the active memory."
    if row := next((name for name, run in placement.merged.items() if line.id in run), None):
        return f"It is in the active memory, merged into the line {row}."
    holder = next((name for name, held in placement.folded.items() if line.id in held), None)
    cap = plural(ledger.settings(branch).cap, "token")
    folded = f", and is folded into the range {holder}" if holder else ""
    return f"It is active, but has no room in a render of {cap}{folded}."


def _compactions_with(recording: Recording, memory_id: str) -> tuple[int, ...]:
    """Only a render that is proved counts."""
    renders = verify.reproduce(recording)
    return tuple(
        sorted(
            check.number
            for check, text in renders
            if check.outcome == "verified" and f"\n[{memory_id}] " in text
        )
    )


def _of_probe(recording: Recording, ledger: Ledger, branch: Branch, event: ProbeRaised) -> Story:
    lines = list(filter(None, map(ledger.line, event.cites)))
    nodes = [ledger.nodes[name] for name in event.evidence if name in ledger.nodes]

    def state_after(other: Anchored) -> str:
        if isinstance(other, ContemplationRecorded) and event.id in other.verdicts:
            return probes.OUTCOME_WORDS[other.verdicts[event.id]]
        if isinstance(other, ProbeRaised | ProbeDelivered) and other.id == event.id:
            return "raised" if isinstance(other, ProbeRaised) else "delivered"
        return ""

    return Story(
        event.id,
        "probe",
        origin.of_result(recording, ledger, event),
        probe=next(probe for probe in probes.all_probes(ledger, branch) if probe.id == event.id),
        life=tuple(
            Turn(result.position, state, (), steps.caption(result.event))
            for result in ledger.results
            if (state := state_after(result.event))
        ),
        cites=tuple(recall.describe(ledger, branch, line) for line in lines),
        sources=tuple(map(recall.passage, nodes)),
    )


def _of_entry(recording: Recording, ledger: Ledger, node: Node) -> Story:
    elsewhere = not ledger.current().holds(node)
    branch = ledger.through(node)
    if elsewhere:  # results are anchored below the entries that they cover, so look from the branch's end
        branch = ledger.branch(_latest_below(ledger, node))
    answers = (
        near for near in branch.path[node.depth : node.depth + MAX_CALL_DISTANCE] if _answers(near, node)
    )
    names = [near.entry.digest for near in (node, *answers) if not near.entry.own]
    names += ledger.cited_by.get(node.id, ())
    for name in names:
        names += [other for other in ledger.cited_by.get(name, ()) if other not in names]
    lines = filter(None, (branch.find(name) or ledger.line(name) for name in dict.fromkeys(names)))
    covering = [recall.describe(ledger, branch, line) for line in lines]
    covering.sort(key=lambda memory: memory.state != "active")
    observed = (
        result.event
        for result in ledger.results
        if isinstance(result.event, ObservationsRecorded)
        and branch.holds(result.anchor)
        and node.id in result.event.covers
    )
    reader = next(observed, None) if branch.covered[node.depth] else None
    made = origin.of_result(recording, ledger, reader) if reader else None
    now = _standing(node, [memory.id for memory in covering if memory.state == "active"], bool(made))
    return Story(
        node.id,
        "entry",
        made
        and replace(made, text=f"The observations of its chunk were {made.text[0].lower()}{made.text[1:]}"),
        now=f"It is on a branch that was left. As seen from there: {now}" if elsewhere else now,
        covered_by=tuple(covering),
        sources=(recall.passage(node),),
    )


def _standing(node: Node, active: list[str], observed: bool) -> str:
    if node.entry.own:
        return "It is contemplator's own output, which is never observed."
    read = "A model has observed it." if observed else "No model has observed it."
    if active:
        return f"{read} In the active memory it is covered by {', '.join(active)}."
    return f"{read} No active memory cites it; recall and conversation search still find it."


def _answers(result: Node, asker: Node) -> bool:
    answered = result.call() if asker.entry.calls else None
    return bool(answered and answered[0] is asker)


def _latest_below(ledger: Ledger, node: Node) -> Node:
    below, latest = {node}, node
    for other in ledger.nodes.values():
        if other.parent in below:
            below.add(latest := other)
    return latest
