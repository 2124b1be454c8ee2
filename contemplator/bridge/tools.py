"""The primary agent's tools. Their output is bounded."""

from typing import Any

from contemplator import lookups
from contemplator.bridge import protocol
from contemplator.bridge.attachment import Attachment
from contemplator.pifiles.messages import string
from contemplator.recall import passage, recall
from contemplator.search.session import search_conversation
from contemplator.text.clean import clean
from contemplator_events.errors import BadInput, NotFound

RECALL_CHARACTERS = 16_000


def run(attached: Attachment, params: protocol.Tool) -> dict[str, str]:
    if params.name not in TOOLS:
        raise BadInput(f"there is no tool {params.name[:60]!r}")
    return {"text": TOOLS[params.name](attached, params.arguments) or lookups.NOTHING}


def _recall(attached: Attachment, arguments: dict[str, Any]) -> str:
    with attached.reading() as (ledger, branch, _):
        try:
            found = recall(ledger, branch, clean(string(arguments.get("id"))))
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
    query, limit = string(arguments.get("query")), lookups.result_limit(arguments.get("limit"))
    with attached.reading() as (ledger, branch, _):
        return "\n".join(lookups.memory_hits(ledger, branch, query, limit))


def _conversation_search(attached: Attachment, arguments: dict[str, Any]) -> str:
    query, limit = string(arguments.get("query")), lookups.result_limit(arguments.get("limit"))
    with attached.reading() as (ledger, branch, _):
        hits = list(map(passage, search_conversation(ledger, branch, query, limit)))
    return "\n".join(lookups.passage_hit(hit, query) for hit in hits)


TOOLS = {"recall": _recall, "search_memories": _search_memories, "conversation_search": _conversation_search}
