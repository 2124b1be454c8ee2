"""Scripts for the model server."""

import re

from tests.support.model_server import call


def observe_each(request):
    """One observation for each entry, in its own words."""
    observations = [
        {"content": f"Noted: {text[:200]}", "sourceEntryIds": [id]} for id, _, text in request.sources
    ]
    return call("record_observations", observations=observations)


def observe_one_in_five(request):
    """The observer with which the original was measured: one observation of 35 tokens for five entries."""
    sources = request.sources
    observations = [
        {"content": f"{id} {text} {'and so on ' * 14}"[:140], "sourceEntryIds": [id]}
        for id, _, text in sources[::5]
    ]
    return call("record_observations", observations=observations)


def summarize_in_fours(request):
    ids = list(request.memories)
    groups = [ids[start : start + 4] for start in range(0, len(ids) - 1, 4)]
    return call("summarize", summaries=[f"Routine work [{', '.join(group)}]" for group in groups])


def agents(**scripts):
    """A model that plays every background role well enough. Keywords replace a role's script."""
    defaults = {
        "observer": observe_each,
        "summarizer": summarize_in_fours,
        "dreamer": dream(),
        "contemplator": lambda request: call("no_intervention"),
        "reviewer": lambda request: call(
            "review_concluded_no_proposal", reason="Nothing.", evidence_reviewed="All."
        ),
    }
    return lambda request: (defaults | scripts)[request.role](request)


def in_turn(*steps):
    """Each step answers one request, and the last answers all the rest. A step is a reply or a script."""
    remaining = list(steps)

    def script(request):
        step = remaining.pop(0) if len(remaining) > 1 else remaining[0]
        return step(request) if callable(step) else step

    return script


def note(request, words, text, category="preference", action="store", **more):
    """A note that cites the observations in which `words` stand."""
    evidence = re.findall(rf"^\[(\w{{12}})\] .*{re.escape(words)}", request.last, re.M)
    return {"action": action, "category": category, "text": text, "evidence": evidence, **more}


def dream(notes=lambda request: [], scenes=lambda request: {"scenes": []}):
    """A script for both of the dreamer's jobs."""

    def script(request):
        if "record_notes" in request.tools:
            return call("record_notes", notes=notes(request))
        return call("record_scenes", **scenes(request))

    return script
