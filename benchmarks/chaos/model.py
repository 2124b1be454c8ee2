"""The scripted model: it plays every role, misbehaves when told to, and keeps its own bill."""

import json
import time
from collections import Counter, deque

from tests.support.misbehaving import lazily
from tests.support.model_server import Reply, call, error
from tests.support.scripts import agents

HANG_SECONDS = 8


def _ask_for_a_review(request):
    if not request.memories:
        return call("no_intervention")
    cited = list(request.memories)[-1]
    return call(
        "request_review",
        scope="workflow",
        evidence=f"[{cited}]",
        concern=f"Is {cited} repeated",
        review_focus="Reuse",
    )


def _review(request):
    """It takes two slow turns, so that faults land in the middle of reviews."""
    time.sleep(0.2)
    if not any(message["role"] == "tool" for message in request.messages):
        return call("search_memories", query="port")
    return call("review_concluded_no_proposal", reason="Nothing.", evidence_reviewed="All.")


class Model:
    MISDEEDS = ("hang", "rate limit", "babble", "lazy reply", "repeated reply", "empty reply")

    def __init__(self):
        self.pending = deque()
        self.done = Counter()
        self.bills = []
        self._last = {}
        self._behave = agents(contemplator=_ask_for_a_review, reviewer=_review)

    def __call__(self, request):
        try:
            misdeed = self.pending.popleft()
            self.done[misdeed] += 1
        except IndexError:
            misdeed = None
        if misdeed == "rate limit":
            return error(429, retry_after=1)
        reply = self._last[request.model, request.role] = self._reply(request, misdeed)
        self.bills.append(
            (request.model, (request.size + len(reply.text) + len(json.dumps(reply.calls))) // 4)
        )
        time.sleep(HANG_SECONDS if misdeed == "hang" else 0.05)
        return reply

    def _reply(self, request, misdeed):
        match misdeed:
            case "babble":
                return Reply('lorem {"ipsum [' * 20)
            case "empty reply":
                return Reply()
            case "lazy reply":
                return lazily(request)
            case "repeated reply" if (request.model, request.role) in self._last:
                return self._last[request.model, request.role]
        return self._behave(request)
