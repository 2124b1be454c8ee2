"""The part of a session that is examined, as the exam's own models read it.

It shares nothing with the digest or the observer's input, so that their omissions cannot shape the questions.
"""

import json
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.exam.as_pi import as_pi
from contemplator import BadInput
from contemplator.core.text.clean import clean
from contemplator.core.text.tokens import count
from contemplator.formats import known
from contemplator.formats.pi import reader
from contemplator.formats.pi.format import PiFormat
from contemplator.formats.transcript import Transcript as HostTranscript

OUTPUT_CHARACTERS = 6000
CALL_CHARACTERS = 4000
THINKING_CHARACTERS = 1000

Raw = dict[str, Any]


@dataclass(frozen=True)
class Entry:
    """`text` is what the exam's models read, and `source_tokens` the size before any clipping."""

    raw: Raw
    role: str
    text: str
    source_tokens: int
    has_calls: bool = False

    @property
    def id(self) -> str:
        return self.raw["id"]

    @property
    def is_dialogue(self) -> bool:
        """A message of the user's, or a final answer of the agent's."""
        return self.role == "user" or (self.role == "assistant" and not self.has_calls)


@dataclass(frozen=True)
class Transcript:
    """`host_summary` is the host's summary of exactly these entries, if it wrote one."""

    header: Raw
    entries: list[Entry]
    host_summary: str | None

    @property
    def source_tokens(self) -> int:
        return sum(entry.source_tokens for entry in self.entries)


def load(path: Path, whole: bool) -> Transcript:
    """The file's last branch: all of it, or what the host's last compaction dropped."""
    host = known.format_of(path)
    if isinstance(host, PiFormat):
        header, branch, summary = _of_pi(reader.read(path, logging.warning), whole)
    else:
        header, branch, summary = _of_another_host(host.read(path, logging.warning), whole)
    entries = [entry for entry in map(_entry, branch) if entry]
    if not entries:
        raise BadInput(f"{path} has no conversation to examine")
    return Transcript(header, entries, summary)


def _of_another_host(read: HostTranscript, whole: bool) -> tuple[Raw, list[Raw], str | None]:
    by_id = {entry.id: entry for entry in read.entries}
    ids, next_id, summary = [], read.leaf, None
    while next_id is not None:
        ids.append(next_id)
        next_id = by_id[next_id].parent
    compactions = [done for done in read.compactions if done.anchor in ids and done.last_dropped in ids]
    if compactions and not whole:
        ids, summary = ids[ids.index(compactions[-1].last_dropped) :], clean(compactions[-1].summary)
    branch = [as_pi(by_id[name]) for name in reversed(ids) if not by_id[name].own]
    return {"type": "session", "id": read.id, "cwd": read.opened.cwd}, branch, summary


def _of_pi(file: reader.PiFile, whole: bool) -> tuple[Raw, list[Raw], str | None]:
    branch, summary = _branch(file), None
    compactions = [raw for raw in branch if raw.get("type") == "compaction" and not raw.get("fromHook")]
    if compactions and not whole:
        last = compactions[-1]
        ends = (_first_kept(last, file), last["id"])
        branch = branch[: next(place for place, raw in enumerate(branch) if raw["id"] in ends)]
        summary = clean(str(last.get("summary") or ""))
    return file.header, branch, summary


def as_text(entries: Iterable[Entry]) -> str:
    return "\n\n".join(entry.text for entry in entries)


def turns(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    """A turn is one reply of the agent, with the messages that led to it and the results of its calls."""
    turn: list[Entry] = []
    replied = False
    for entry in entries:
        if replied and entry.role != "toolResult":
            yield turn
            turn, replied = [], False
        turn.append(entry)
        replied = replied or entry.role == "assistant"
    if turn:
        yield turn


def slices(entries: Iterable[Entry], tokens: int, clipped: bool) -> Iterator[list[Entry]]:
    """Whole turns. A slice ends once it has `tokens`, counted in the clipped text or in the source."""
    taken: list[Entry] = []
    size = 0
    for turn in turns(entries):
        taken += turn
        size += sum(count(entry.text) if clipped else entry.source_tokens for entry in turn)
        if size >= tokens:
            yield taken
            taken, size = [], 0
    if taken:
        yield taken


def clip(text: str, characters: int) -> str:
    """The start and the end, in equal parts."""
    if len(text) <= characters:
        return text
    half = characters // 2
    return f"{text[:half]}\n(… {len(text) - 2 * half:,} characters left out …)\n{text[len(text) - half :]}"


def _branch(file: reader.PiFile) -> list[Raw]:
    by_id = {raw["id"]: raw for raw in file.entries}
    branch, next_id = [], file.last
    while next_id is not None:
        branch.append(by_id[next_id])
        next_id = by_id[next_id]["parentId"]
    return branch[::-1]


def _first_kept(compaction: Raw, file: reader.PiFile) -> str | None:
    """Version 1 names the entry by its place in the file, where the header is 0."""
    index = compaction.get("firstKeptEntryIndex")
    if isinstance(index, int) and 0 < index <= len(file.entries):
        return file.entries[index - 1]["id"]
    return compaction.get("firstKeptEntryId")


def _entry(raw: Raw) -> Entry | None:
    """None for what is not conversation, such as memory that is stored in the file."""
    if raw.get("type") == "message" and isinstance(raw.get("message"), dict):
        message, role = raw["message"], raw["message"].get("role")
    elif raw.get("type") in ("custom_message", "branch_summary"):
        message, role = raw, "context"
    else:
        return None
    if message.get("excludeFromContext") or str(message.get("customType")).startswith(
        ("contemplator", "om.")
    ):
        return None
    said, thinking, calls = _content(message.get("content") or message.get("summary"))
    speaker = role if role in ("user", "assistant") else "context"
    if role == "toolResult":
        speaker = f"result of {message.get('toolName')}" + (" (failed)" if message.get("isError") else "")
    elif role == "bashExecution":
        speaker, said = "the user's own shell", clean(f"{message.get('command')}\n{message.get('output')}")
    if role != "toolResult" and not (said or thinking or calls):
        return None
    parts = [f"(thinking) {clip(thinking, THINKING_CHARACTERS)}"] if thinking else []
    parts.append(said if role in ("user", "assistant") else clip(said, OUTPUT_CHARACTERS))
    parts += [f"(call) {clip(call, CALL_CHARACTERS)}" for call in calls]
    text = f"[{raw['id']}] {speaker}: " + "\n".join(filter(None, parts))
    return Entry(raw, str(role), text, sum(map(count, (said, thinking, *calls))), bool(calls))


def _content(content: Any) -> tuple[str, str, list[str]]:
    """The words, the thinking and the calls of a message, with credentials redacted."""
    if not isinstance(content, list):
        return clean(str(content or "")), "", []
    blocks = [block if isinstance(block, dict) else {"text": block} for block in content]
    said, thinking = (
        clean("\n".join(str(block[field]) for block in blocks if block.get(field)))
        for field in ("text", "thinking")
    )
    return said, thinking, [clean(_call(block)) for block in blocks if block.get("type") == "toolCall"]


def _call(block: Raw) -> str:
    arguments = block.get("arguments")
    named = arguments if isinstance(arguments, dict) else {"input": arguments}
    lines = (
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in named.items()
    )
    return "\n".join((str(block.get("name")), *lines))
