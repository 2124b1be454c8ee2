"""A request and a reply, whatever their wire format."""

import base64
import hashlib
import itertools
import json
import re
import time
from dataclasses import dataclass, field

ROLE_BY_TOOL = {
    "record_observations": "observer",
    "summarize": "summarizer",
    "no_intervention": "contemplator",
    "review_concluded_no_proposal": "reviewer",
    "record_notes": "dreamer",
    "record_scenes": "dreamer",
}
DELAY_SECONDS = 47  # what a rate limit asks for
numbers = itertools.count(1)


@dataclass(frozen=True)
class Service:
    """How a model is served. Limits are in tokens, and 0 is none.

    One that `thinks` signs each reply's reasoning, and wants it back after an unchanged prefix. One that
    `truncates` reads only its window of a larger request, and says nothing.
    """

    window: int = 0
    max_output: int = 0
    thinks: bool = False
    tools: bool = True
    truncates: bool = False


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)  # (name, arguments)
    status: int = 200
    headers: dict = field(default_factory=dict)
    cut_off: bool = False
    input_tokens: int | None = None
    refusal: str = ""
    usage: dict = field(default_factory=dict)  # more fields of the format's own


def call(name, /, **arguments):
    return Reply(calls=[(name, arguments)])


def error(status, text="scripted error", **headers):
    return Reply(
        text, status=status, headers={name.replace("_", "-"): str(value) for name, value in headers.items()}
    )


def refusal(kind):
    """The service's own error for "overflow", "rate", "billing", "tools" or "output"."""
    return Reply(refusal=kind)


def flat(content):
    if isinstance(content, list):
        return "\n".join(flat(block.get("text") or block.get("content") or "") for block in content)
    return content or ""


def as_json(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def events(*payloads, named=False):
    """A stream of server-sent events, as a content type and bytes."""
    lines = (
        (f"event: {item['type']}\n" if named else "") + f"data: {as_json(item)}\n\n" for item in payloads
    )
    return "text/event-stream", "".join(lines).encode()


def whole(payload):
    return "application/json", json.dumps(payload).encode()


@dataclass
class Turn:
    """One message, or one block of a user's message. `calls` and `answers` pair a call with its result."""

    role: str
    text: str = ""
    calls: list = field(default_factory=list)
    answers: str = ""
    signature: str = ""
    cached: bool = False


@dataclass
class Answer:
    """A reply, with what the server adds to it."""

    reply: Reply
    input: int
    output: int
    signature: str


class Request:
    """`messages` and `texts` are as they were sent, where the format has messages. `turns` is alike in all."""

    def __init__(self, path, body, headers, wire):
        self.path, self.body, self.headers, self.time = path, body, headers, time.monotonic()
        self.model, self.turns, definitions, self.max_output = wire.read(path, body)
        self.tools = [tool["name"] for tool in definitions]
        system = "\n".join(turn.text for turn in self.turns if turn.role == "system")
        named = self.tools or re.findall(
            r'^\{"name": "(\w+)"', system, re.M
        )  # a prompt may list them instead
        self.role = next((ROLE_BY_TOOL[name] for name in named if name in ROLE_BY_TOOL), "agent")
        self.messages = body.get("messages", [])
        if wire.KEEPS_MESSAGES:
            self.texts = [flat(message.get("content")) for message in self.messages]
            self.text = "\n".join([flat(body.get("system")), *self.texts])
        else:
            self.texts = [turn.text for turn in self.turns]
            self.text = "\n".join(self.texts)
        self.last = self.texts[-1] if self.texts else ""
        self._definitions = body.get("tools", definitions)
        self.refused = ""
        """Why the server itself refused it, if it did."""

    @property
    def task(self):
        """The last text before the model's first turn."""
        said = itertools.takewhile(lambda turn: turn.role != "assistant", self.turns)
        return [turn.text for turn in said if turn.text][-1]

    @property
    def sources(self):
        """The observer's entries: id, speaker and text."""
        return re.findall(r"^\[(\S+)\] (user|assistant|tool|shell|context)[^:\n]*: ?(.*)$", self.task, re.M)

    @property
    def memories(self):
        """Every memory line of the request, by id."""
        text = "\n".join(turn.text for turn in self.turns if turn.role != "system")
        return dict(re.findall(r"^\[([0-9a-f]{12})\] (.*)$", text, re.M))

    @property
    def size(self):
        """Characters of everything that the model reads."""
        calls = [json.dumps(message["tool_calls"]) for message in self.messages if "tool_calls" in message]
        return len(self.text) + len(json.dumps(self._definitions)) + sum(map(len, calls))

    def signature(self, end=None):
        """What signs the reasoning that follows the first `end` turns."""
        prefix = "".join(turn.text for turn in self.turns[:end] if turn.role != "assistant")
        return base64.b64encode(hashlib.sha256(f"{self.model}{prefix}".encode()).digest()[:24]).decode()
