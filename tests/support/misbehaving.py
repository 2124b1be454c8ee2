"""Scripts for a model that costs tokens and helps little."""

from tests.support.model_server import Reply, call, error, refusal
from tests.support.scripts import agents

EMPTY_ANSWERS = {
    "record_observations": {"observations": []},
    "summarize": {"summaries": []},
    "record_notes": {"notes": []},
    "record_scenes": {"scenes": []},
    "no_intervention": {},
    "review_concluded_no_proposal": {"reason": "", "evidence_reviewed": ""},
}


def lazily(request):
    """The least that the agent's tools accept."""
    name = next(name for name in request.tools if name in EMPTY_ANSWERS)
    return call(name, **EMPTY_ANSWERS[name])


def barely(request):
    """The first item alone of a good answer."""
    [(name, arguments)] = agents()(request).calls
    return call(
        name, **{key: value[:1] if isinstance(value, list) else value for key, value in arguments.items()}
    )


def repeating():
    """Each role's first answer, for ever."""
    first = {}
    return lambda request: first.setdefault(request.role, agents()(request))


def misdeeds():
    return {
        "lazy": lazily,
        "barely": barely,
        "repeating": repeating(),
        "empty": lambda _: Reply(),
        "only looking": lambda _: call("search_memories", query="port"),
        "cut off": lambda _: Reply("Well", cut_off=True),
        "overflowing": lambda _: refusal("overflow"),
        "broken": lambda _: error(500),
    }
