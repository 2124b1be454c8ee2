"""Search across sessions."""

from collections.abc import Iterable

from contemplator.core.project import lookup
from contemplator.core.render.recall import Memory, Passage
from contemplator.core.search.session import checked_query
from contemplator.core.search.terms import excerpt
from contemplator.engine.connection import Connection
from contemplator.engine.session import SessionStream
from contemplator_events.errors import ArchiveMissing, UnreadableEvent

RANKED_CHARACTERS = 2000  # of each hit
MAX_UNINDEXED_EVENTS = 50  # of a session that was searched with others; more are indexed for the next time

Hit = Memory | Passage


def within(session: SessionStream, query: str, limit: int, conversation: bool) -> list[Hit]:
    return [*(session.search_conversation(query, limit) if conversation else session.search(query, limit))]


def across(
    connection: Connection, names: Iterable[str], query: str, limit: int, conversation: bool
) -> list[tuple[str, Hit]]:
    """The best hits, each with its session's id. What forks have in common is given once.

    Scores from different indexes cannot be compared, so each session's best are ranked again together.
    """
    query = checked_query(query, limit)
    found: dict[tuple[str, str], tuple[str, Hit]] = {}
    for name in names:
        try:
            session = connection.session(name)
            for hit in within(session, query, limit, conversation):
                found.setdefault((hit.id, hit.text), (name, hit))
            if session.projector.lag >= MAX_UNINDEXED_EVENTS:
                session.projector.request_projection()
        except (ArchiveMissing, UnreadableEvent) as error:
            connection.warn(f"the session {name} was not searched: {error}")
    hits = list(found.values())
    ranked = lookup.rank([excerpt(hit.text, query, RANKED_CHARACTERS) for _, hit in hits], query, None)
    return [hits[number] for number in dict.fromkeys([*ranked, *range(len(hits))])][:limit]
