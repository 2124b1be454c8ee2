"""Background input per source token: real sessions, stepwise, through a real worker and litellm.

Settings are the defaults. The scripted observer writes one 35-token observation for five entries, the
summarizer joins memories in fours, and the contemplator never intervenes. Tokens are characters / 4,
as pi-contemplator was measured, of all that the model reads: tool schemas, messages and earlier calls.

"Cacheable" is the longest prefix shared with an earlier request of the same role. It is an upper
bound: providers also have a least length and an expiry.
"""

import json
import os
import re
import tempfile
from bisect import bisect
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import takewhile
from operator import eq
from pathlib import Path
from unittest.mock import patch

import contemplator
from benchmarks.table import Row, print_table, without_data
from contemplator.core.text import tokens
from contemplator.engine import ingest
from contemplator.formats import known
from contemplator_events.ids import fingerprint
from tests.support.model_server import ModelServer, call
from tests.support.processes import DATA, RedisServer, Worker, environment
from tests.support.scripts import agents, in_turn, observe_one_in_five

SESSIONS = DATA / "pi-sessions"
ORIGINAL = {"large-session": "4.3", "before-compaction": "3.6"}  # pi-contemplator, commit 982000e
OBSERVER_TARGET = 1.3
SUMMARIZER_TARGET = 0.5
TOGETHER_TARGET = 2.2
PASSES = 5
ROLES = ("observer", "contemplator", "summarizer")


@dataclass(frozen=True)
class Size:
    texts: int = 0
    characters: int = 0
    o200k: int = 0
    cacheable: int = 0  # characters

    @classmethod
    def of(cls, text, cacheable=0):
        return cls(1, len(text), tokens.count(text), cacheable)

    def __add__(self, other):
        return Size(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )


def rows():
    if not SESSIONS.is_dir():
        return [without_data("Cost")]
    found = []
    with fleet() as (url, models):
        for name in ORIGINAL:
            transcript = known.read(SESSIONS / f"{name}.jsonl", print)
            found += _replay_rows(name, transcript, url, models.add(agents(observer=observe_one_in_five)))
            found.append(_review_row(name, transcript, url, models.add(_one_review())))
    return found


@contextmanager
def fleet():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(patch.dict(os.environ, environment(folder), clear=True))
        stack.callback((models := ModelServer()).close)
        stack.callback((server := RedisServer(folder)).kill)
        stack.callback(Worker(folder, redis_url=server.url, api_base=models.url).kill)
        yield server.url, models


def _replay_rows(name, transcript, url, model):
    with contemplator.connect(url, model=model.name) as client:
        session = client.session(transcript.id)
        _play(client, transcript)
        source, first = _source(session), _input_by_role(model.requests())
        grown = transcript
        for number in range(1, PASSES):
            start, held = len(model.requests()), len(session.memories())
            grown = _again(grown, transcript, number)
            _play(client, grown)
        last = _input_by_role(model.requests(), start)
    return [
        _row(name, first, source, ORIGINAL[name]),
        _row(f"{name}, pass {PASSES} ({held:,} memories before)", last, source),
    ]


def _play(client, transcript):
    """As `contemplator ingest --stepwise` does."""
    session = client.session(transcript.id)
    for _ in ingest.publish_stepwise(client._connection, transcript):
        session._stream.wait_until_idle(None)
    _finish(session)


def _finish(session):
    """A role that fails sends less, which must not pass for thrift."""
    session.wait()
    state = session.status()
    errors = {role: about["last_error"] for role, about in state["roles"].items() if about["last_error"]}
    if errors or state["backlog"]["entries"]:
        raise RuntimeError(f"the work was not all done: backlog {state['backlog']}, errors {errors}")


def _again(grown, transcript, number):
    """`grown`, followed by the conversation of `transcript` at a later time and with fresh ids."""
    entries = transcript.entries
    later = number * (entries[-1].time - entries[0].time + timedelta(minutes=1))

    def fresh(id):
        return id and fingerprint(str(number), id, length=8)

    copies = [
        entry.model_copy(
            update={
                "id": fresh(entry.id),
                "parent": fresh(entry.parent) or grown.leaf,
                "time": entry.time + later,
                "call_id": fresh(entry.call_id),
                "calls": tuple(one.model_copy(update={"id": fresh(one.id)}) for one in entry.calls),
            }
        )
        for entry in entries
    ]
    return replace(grown, items=grown.items + copies, leaf=fresh(transcript.leaf))


def _one_review():
    """The contemplator asks for one review. The reviewer makes four look-ups and proposes nothing."""

    def ask(request):
        evidence = " ".join(f"[{id}]" for id in list(request.memories)[-3:])
        return call(
            "request_review", scope="workflow", evidence=evidence, concern="Errors recur.", review_focus="Why"
        )

    def first_id(request, length):
        return re.search(rf"\[([0-9a-f]{{{length}}})\]", request.last)[1]

    reviewer = in_turn(
        call("search_memories", query="error test file"),
        lambda request: call("recall", id=first_id(request, 12)),
        call("search_chat_history", pattern="error|fail"),
        lambda request: call("read_chat_history", entry_id=first_id(request, 8)),
        call("review_concluded_no_proposal", reason="They are unrelated.", evidence_reviewed="The errors."),
    )
    return agents(
        observer=observe_one_in_five, contemplator=in_turn(ask, call("no_intervention")), reviewer=reviewer
    )


def _review_row(name, transcript, url, model):
    with contemplator.connect(url, model=model.name) as client:
        session = client.session(f"review-{name}")
        with tempfile.TemporaryDirectory() as project:
            opened = transcript.opened.model_copy(update={"cwd": project})
            ingest.publish(client._connection, replace(transcript, id=session.id, opened=opened))
            _finish(session)
            while "left for the next dream" in client.project(project).dream():
                pass
        source, read = _source(session), _input_by_role(model.requests())
    figure = "; ".join(f"{role} {_figure(read[role], source)}" for role in ("reviewer", "dreamer"))
    return Row(f"The same for one review and for dreaming it all, {name}", figure)


def _source(session):
    with session._stream.projector.read() as ledger:
        return sum((Size.of(_source_text(node.entry)) for node in ledger.nodes.values()), Size())


def _source_text(entry):
    """What pi-contemplator counts. It rounds each entry up, so its total is up to 0.3% higher."""
    calls = (
        one.name + json.dumps(one.arguments, ensure_ascii=False, separators=(",", ":")) for one in entry.calls
    )
    return "".join([entry.thinking, entry.text, *calls])


def _input_by_role(requests, start=0):
    """What each role read, from the request at `start` on."""
    sizes, earlier = defaultdict(Size), defaultdict(list)
    for number, request in enumerate(requests):
        text, seen = _all_that_is_read(request), earlier[request.role]
        place = bisect(seen, text)  # in sorted order, the longest common prefix is with a neighbour
        if number >= start:
            shared = (_common_length(text, other) for other in seen[max(place - 1, 0) : place + 1])
            sizes[request.role] += Size.of(text, max(shared, default=0))
        seen.insert(place, text)
    return sizes


def _common_length(one, other):
    return sum(takewhile(bool, map(eq, one, other)))


def _all_that_is_read(request):
    """In the order in which providers cache it: the tools, then the messages."""
    parts = [json.dumps(request.body.get("tools", []))]
    for message, text in zip(request.messages, request.texts, strict=True):
        parts.append(text + (json.dumps(message["tool_calls"]) if "tool_calls" in message else ""))
    return "\n".join(parts)


def _row(title, sizes, source, original=""):
    together = sizes["observer"] + sizes["contemplator"]
    parts = ", ".join(f"{role} {sizes[role].characters / source.characters:.2f}" for role in ROLES)
    met = together.characters <= TOGETHER_TARGET * source.characters
    target = f"{TOGETHER_TARGET} for the first two"
    for role, most in (("observer", OBSERVER_TARGET), ("summarizer", SUMMARIZER_TARGET)):
        met = met and sizes[role].characters <= most * source.characters
        target += f", {most} for the {role}"
    figure = f"{parts}; the first two {_figure(together, source)}"
    return Row(
        f"Input per source token, {title}", figure, original and f"the original {original}", target, met
    )


def _figure(read, source):
    return (
        f"{read.characters / source.characters:.2f} (o200k {read.o200k / source.o200k:.2f}), "
        f"{read.cacheable / read.characters:.0%} cacheable"
    )


if __name__ == "__main__":
    print_table(rows())
