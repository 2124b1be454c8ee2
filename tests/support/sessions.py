"""Small conversations: as entries, as Pi files, and folded into a ledger with no Redis."""

import json
from datetime import UTC, datetime, timedelta

from contemplator import Entry, ToolCall
from contemplator.core.intake import memories
from contemplator.core.intake.entries import record
from contemplator.core.ledger.ledger import Ledger, apply
from contemplator.core.render.render import render
from contemplator.core.settings import SessionSettings
from contemplator.formats import known
from contemplator.formats.calls import Classifier
from contemplator_events import codec
from contemplator_events.types.results import ObservationsRecorded, SummariesRecorded

CLASSIFIER = Classifier(SessionSettings())
START = datetime(2026, 1, 5, 9, 0, tzinfo=UTC)


class Chat:
    """Builds entries, each the child of the one before."""

    def __init__(self, parent=None, prefix="e"):
        self.entries, self.leaf, self.prefix = [], parent, prefix

    def add(self, role, text="", **fields):
        number = len(self.entries) + 1
        time = START + timedelta(seconds=20 * number)
        self.entries.append(
            Entry(id=f"{self.prefix}{number}", parent=self.leaf, role=role, text=text, time=time, **fields)
        )
        self.leaf = self.entries[-1].id
        return self

    def user(self, text):
        return self.add("user", text)

    def agent(self, text):
        return self.add("assistant", text)

    def tool(self, name, result, failed=False, said="", **arguments):
        call = ToolCall(id=f"c{len(self.entries)}", name=name, arguments=arguments)
        self.add("assistant", said, calls=[call])
        return self.add("tool", result, tool=name, call_id=call.id, is_error=failed)

    def facts(self, count, padding=0):
        for number in range(count):
            self.user(f"FACT_{number:03}: the port of service {number} is {7000 + number}.")
            self.agent("Understood." + " More words about it." * padding)
        return self


class History:
    """A ledger, and the events that made it."""

    def __init__(self, chat=None):
        self.ledger, self.events = Ledger(), []
        if chat:
            self.publish(chat.entries)

    def add(self, event):
        self.events.append(event)
        apply(self.ledger, codec.decode(codec.encode(event)))

    def publish(self, entries):
        for node in record(entries, self.ledger.nodes, 0, CLASSIFIER).values():
            self.add(node.entry)

    @classmethod
    def of_file(cls, path):
        history = cls()
        for item in known.read(path, print).items:
            history.publish([item]) if isinstance(item, Entry) else history.add(item)
        return history

    def text(self, cap=None):
        return render(self.ledger, self.ledger.leaf, cap).text

    def observe(self, covers, *observations, **fields):
        """Each observation is a text and its source, and perhaps more fields."""
        records = []
        for text, source, *more in observations:
            entry = self.ledger.nodes[source].entry
            known = {"sources": (source,), "basis": memories.checked_basis(None, [entry])}
            records.append(memories.record("observation", text, entry.at, **known | dict(*more)))
        self.add(ObservationsRecorded(anchor=covers[-1], covers=covers, observations=records, **fields))
        return [memory.id for memory in records]

    def summarize(self, anchor, text, ids):
        summary = memories.record(
            "summary", f"{text} [{', '.join(ids)}]", 0, cites=tuple(ids), consumes=tuple(ids)
        )
        self.add(SummariesRecorded(anchor=anchor, summaries=[summary]))
        return summary.id

    def replayed(self):
        ledger = Ledger()
        for event in self.events:
            apply(ledger, event)
        return ledger


def pi_message(id, parent, role, text, **fields):
    message = {"role": role, "content": [{"type": "text", "text": text}], **fields}
    return {
        "type": "message",
        "id": id,
        "parentId": parent,
        "timestamp": "2026-01-05T09:00:00.000Z",
        "message": message,
    }


def pi_custom(id, parent, kind, data):
    return {"type": "custom", "id": id, "parentId": parent, "customType": kind, "data": data}


def pi_text(entries, id="s1", **header):
    head = {
        "type": "session",
        "version": 3,
        "id": id,
        "timestamp": "2026-01-05T09:00:00.000Z",
        "cwd": "/project",
    }
    return "".join(json.dumps(line) + "\n" for line in (head | header, *entries))


def pi_file(path, entries, **header):
    path.write_text(pi_text(entries, **header))
    return path


def pi_facts(count):
    ids = [f"{number:08x}" for number in range(2 * count)]
    texts = [
        text for number in range(count) for text in (f"FACT_{number:03} is {7000 + number}.", "Understood.")
    ]
    roles = ["user", "assistant"] * count
    return [pi_message(*fields) for fields in zip(ids, [None, *ids], roles, texts, strict=False)]


def source(functions):
    """A source file, with a comment and ten statements in each function."""
    return "\n".join(
        f"def step_{number}(job):\n    # Why {number} waits.\n"
        + "\n".join(f"    job.retry({number}, {attempt})" for attempt in range(10))
        for number in range(functions)
    )
