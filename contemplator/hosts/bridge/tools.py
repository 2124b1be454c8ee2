"""The primary agent's tools. Their output is bounded."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from contemplator.api.session import Session
from contemplator.core.project import lookup
from contemplator.core.render.recall import Memory, Passage
from contemplator.core.search import hits as lookups
from contemplator.core.search.terms import excerpt
from contemplator.core.text.clean import clean
from contemplator.formats.pi.messages import string
from contemplator.hosts.bridge import protocol
from contemplator.hosts.bridge.attachment import PAST_SECONDS, Attachment
from contemplator_events.errors import BadInput, NotFound

RECALL_CHARACTERS = 16_000

Hit = TypeVar("Hit", Memory, Passage)


def run(attached: Attachment, params: protocol.Tool) -> dict[str, str]:
    if params.name not in TOOLS:
        raise BadInput(f"there is no tool {params.name[:60]!r}")
    return {"text": TOOLS[params.name](attached, params.arguments) or lookups.NOTHING}


def _recall(attached: Attachment, arguments: dict[str, Any]) -> str:
    try:
        found = attached.recall(clean(string(arguments.get("id"))))
    except NotFound as error:
        return f"Not found: {error}. Use search_memories to find an id."
    offset = arguments.get("offset")
    if not isinstance(offset, int) or offset < 0:
        text = found.format(RECALL_CHARACTERS)
        if len(str(found)) <= RECALL_CHARACTERS:
            return str(found)
        return f"{text}\n\n(Shortened. To read all of it in pages, add offset: 0.)"
    whole, end = str(found), offset + RECALL_CHARACTERS
    return whole[offset:end] + (
        f"\n\n(The next page is at offset {end}, of {len(whole)}.)" if end < len(whole) else ""
    )


def _search_memories(attached: Attachment, arguments: dict[str, Any]) -> str:
    query, limit = _search(arguments)
    found: list[Sequence[Memory]] = [
        session.search(query, limit) for session in _sessions(attached, arguments)
    ]
    if arguments.get("scope") == "project" and _may_recall(attached):
        found.insert(0, attached.project.search(query, limit))
    return "\n".join(lookups.memory_hit(hit, query) for hit in _best(found, query, limit))


def _memory_search(attached: Attachment, arguments: dict[str, Any]) -> str:
    query, limit = _search(arguments)
    hits = attached.project.search(query, limit) if _may_recall(attached) else []
    return "\n".join(lookups.memory_hit(hit, query) for hit in hits)


def _conversation_search(attached: Attachment, arguments: dict[str, Any]) -> str:
    query, limit = _search(arguments)
    found = [session.search_conversation(query, limit) for session in _sessions(attached, arguments)]
    return "\n".join(lookups.passage_hit(hit, query) for hit in _best(found, query, limit))


def _search(arguments: dict[str, Any]) -> tuple[str, int]:
    return clean(string(arguments.get("query"))), lookups.result_limit(arguments.get("limit"))


def _may_recall(attached: Attachment) -> bool:
    settings = attached.settings()
    return settings.project_memory and settings.project_recall


def _sessions(attached: Attachment, arguments: dict[str, Any]) -> Iterator[Session]:
    yield attached.session
    if arguments.get("scope") == "project" and _may_recall(attached):
        yield from attached.project._past_sessions(attached.session.id, PAST_SECONDS)


def _best(found: Sequence[Sequence[Hit]], query: str, limit: int) -> list[Hit]:
    """Scores from different indexes cannot be compared, so the hits are ranked again together."""
    if len(found) == 1:
        return list(found[0])
    hits: list[Hit] = list({hit.id: hit for part in found for hit in part}.values())
    ranked: list[int] = lookup.rank([excerpt(hit.text, query, 2000) for hit in hits], query, None)
    order: list[int] = list(dict.fromkeys([*ranked, *range(len(hits))]))
    return [hits[number] for number in order[:limit]]


TOOLS = {
    "recall": _recall,
    "search_memories": _search_memories,
    "memory_search": _memory_search,
    "conversation_search": _conversation_search,
}
