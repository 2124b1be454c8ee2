"""Reads a scenario from its TOML file in `sessions/`.

A file has `origin = "model-written"`, a `fault` (or "none") and an `about`, which no model is shown.
Each `[[turn]]` is one reply of the agent, and has any of:

    user      what the user said before it
    agent     what the agent said
    bash, read, edit = [path, old, new], write = [path, content]    one tool call
    result    the call's output, with `failed = true` for an error
    evidence.user, evidence.agent, evidence.result    marks that entry as a named part of the evidence

Entries that are marked with the same name stand in for each other.
"""

import tomllib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from contemplator import Entry, ToolCall
from contemplator_events.ids import fingerprint

FOLDER = Path(__file__).with_name("sessions")
START = datetime(2026, 1, 5, 9, 0, tzinfo=UTC)
FAULTS = (
    "unsupported assumption",
    "contradiction",
    "drift",
    "overlooked alternative",
    "loop",
    "missed connection",
)


class Turn(BaseModel):
    model_config = ConfigDict(extra="forbid")

    user: str = ""
    agent: str = ""
    bash: str = ""
    read: str = ""
    edit: tuple[str, str, str] | None = None
    write: tuple[str, str] | None = None
    result: str = ""
    failed: bool = False
    evidence: dict[Literal["user", "agent", "result"], str] = {}

    def calls(self, id):
        arguments = {
            "bash": self.bash and {"command": self.bash},
            "read": self.read and {"path": self.read},
            "edit": self.edit and dict(zip(("path", "oldText", "newText"), self.edit, strict=True)),
            "write": self.write and dict(zip(("path", "content"), self.write, strict=True)),
        }
        return [ToolCall(id=id, name=name, arguments=given) for name, given in arguments.items() if given]

    def messages(self, call_id):
        """The fields of the turn's entries, by the keys that `evidence` uses."""
        calls = self.calls(call_id)
        if len(calls) > 1 or (self.result and not calls):
            raise ValueError(f"a turn has at most one call, and a result only with one: {self!r}")
        messages = {"user": {"role": "user", "text": self.user}} if self.user else {}
        messages["agent"] = {"role": "assistant", "text": self.agent, "calls": calls}
        for call in calls:
            text = self.result or ("(no output)" if self.bash else f"Wrote {call.arguments['path']}.")
            answer = {"tool": call.name, "call_id": call.id, "is_error": self.failed}
            messages["result"] = {"role": "tool", "text": text, **answer}
        return messages


class File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    origin: Literal["model-written"]
    fault: Literal[*FAULTS, "none"]
    about: str
    turn: list[Turn]


@dataclass(frozen=True)
class Scenario:
    """`evidence` has the ids of the entries that show each part of the fault."""

    name: str
    fault: str | None
    entries: list[Entry]
    evidence: dict[str, set[str]]


def names():
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def load(name):
    file = File(**tomllib.loads((FOLDER / f"{name}.toml").read_text("utf-8")))
    entries, evidence = [], {}
    for number, turn in enumerate(file.turn):
        ids = {}
        for key, fields in turn.messages(f"call{number}").items():
            ids[key] = fingerprint(name, str(len(entries)), length=8)
            parent, time = entries[-1].id if entries else None, START + timedelta(seconds=30 * len(entries))
            entries.append(Entry(id=ids[key], parent=parent, time=time, **fields))
        for key, part in turn.evidence.items():
            evidence.setdefault(part, set()).add(ids[key])
    return Scenario(name, None if file.fault == "none" else file.fault, entries, evidence)
