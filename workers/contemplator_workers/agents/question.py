"""With no model to think it over, a signal becomes one plain, cited question."""

from contemplator.core.ledger import probes
from contemplator.core.ledger.branch import Branch
from contemplator.core.ledger.ledger import Ledger
from contemplator_events.ids import fingerprint
from contemplator_events.types.opinion import ContemplationRecorded, ProbeRaised
from contemplator_events.types.records import Event

QUESTIONS = {
    "repeat": "What would have to change for the result to differ, and has it changed?",
    "failure": "What do these attempts all assume, and which quick check would test that?",
    "alternation": "What has this cycle shown so far, and what has not been tried?",
    "undo": "What did each version get wrong, and could the cause lie somewhere else?",
}


def plain_question(ledger: Ledger, branch: Branch, now: int) -> list[Event]:
    leaf, line = branch.path[-1].id, branch.opinion.unhandled_signals[-1]
    signal = line.memory
    record = ContemplationRecorded(
        anchor=leaf, at=now, through=branch.opinion.sequence[-1].id, outcome="silence"
    )
    if not probes.stands(ledger, branch, signal.id) or probes.repeats_a_probe(branch, signal.sources):
        return [record]
    question = QUESTIONS[ledger.signals[line.anchor.id].loop]
    text = f"This looks like a loop [{signal.id}]: {signal.text}\n{question}"
    probe_id = fingerprint("probe", text, leaf)
    probe = ProbeRaised(
        anchor=leaf,
        id=probe_id,
        at=now,
        text=text,
        cites=(signal.id,),
        evidence=signal.sources,
        concern="loop",
    )
    return [probe, record.model_copy(update={"outcome": "probe", "note": text.replace("\n", " ")})]
