"""One session's client. It talks, goes back in the tree, compacts, and remembers what was acknowledged."""

import hashlib
import time
from random import Random

import contemplator
from contemplator import clock
from contemplator.core.render import render
from contemplator_events.types.conversation import CompactionRecorded
from tests.support.sessions import Chat

SETTINGS = {
    "model_window": 16_000,
    "observe_after_tokens": 150,
    "new_memory_pool_max_tokens": 200,
    "old_memory_pool_target_tokens": 200,
    "summarizer_retrigger_tokens": 400,
    "contemplator_min_turns": 4,
    "probe_cooldown_turns": 2,
}
TIGHT_BUDGET = 16_000
OUTAGE_SECONDS = 60


class Talker:
    def __init__(self, number, seed, model, shared):
        self.model, self.budget = model, TIGHT_BUDGET if number % 4 == 3 else 2_000_000
        self.client = contemplator.connect(
            model=model.name, session_token_budget=self.budget, **shared, **SETTINGS
        )
        self.session = self.client.session(f"s{number:02}")
        self.stream = f"session:{self.session.id}"
        self.entries, self.compactions, self.turns = {}, [], 0
        self._random, self._leaf = Random(f"{seed} {number}"), None

    def turn(self):
        self.turns += 1
        if self.turns % 5 == 0:
            self._leaf = self._random.choice(
                [e.id for e in self.entries.values() if e.role == "assistant"][-6:]
            )
            _insist(lambda: self.session.move(self._leaf))
        port = self._random.randrange(1024, 65536)
        chat = Chat(self._leaf, f"t{self.turns}e").user(f"Service {self.turns} must listen on port {port}.")
        chat.tool("bash", f"listening on {port}\n" * self._random.randint(1, 12), command=f"serve {port}")
        chat.agent(f"It listens on {port} now.")
        _insist(lambda: self.session.publish(chat.entries))
        self.entries |= {entry.id: entry for entry in chat.entries}
        self._leaf = chat.leaf
        if self.turns % 4 == 0:
            self.compactions.append(_insist(self._compact))

    def finish(self, seconds):
        _insist(lambda: self.session.wait(seconds))

    def _compact(self):
        with self.session._stream.projector.read() as ledger:
            cap = (600, 4000)[self.turns // 4 % 2]
            event = CompactionRecorded(
                at=clock.now(),
                leaf=ledger.leaf.id,
                position=ledger.position,
                cap=cap,
                renderer=render.VERSION,
                sha256=hashlib.sha256(render.render(ledger, ledger.leaf, cap).text.encode()).hexdigest(),
            )
            self.session._stream.append_raw(event)
        return event


def _insist(action):
    """What a client does in an outage: the same again, until it is acknowledged."""
    deadline = time.monotonic() + OUTAGE_SECONDS
    while True:
        try:
            return action()
        except contemplator.Unavailable:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)
