"""What a session has for its project: memories that are already paid for, beyond the watermark."""

import re
from collections.abc import Container
from dataclasses import dataclass
from itertools import islice, takewhile

from contemplator.core.ledger import digest, probes
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.ledger.pool import Line, Tier
from contemplator_events.ids import fingerprint
from contemplator_events.types.records import Basis

MIN_OBSERVATIONS = 4  # in a session with nothing that stands out
MAX_CORRECTION_CHARACTERS = 2000  # a longer message is a paste
MAX_LINES_SEARCHED = 200  # of the user's latest, for corrections

# Words with which people correct an agent or set a rule. They only decide what is read first.
_STANDING = re.compile(
    r"^(?!no\W+(problem|worries|thank|rush|need|idea|hurry|that.?s (fine|all|ok)|go ahead|carry on))"
    r"(no|nope|actually|(please )?use)\b"
    r"|\b(never(?! mind)|always|(don['’]?t|do not)(?! (worry|know|mind))"  # noqa: RUF001
    r"|stop|instead|prefer|remember|must|should(n'?t)?"
    r"|avoid|from now on|we use|i use|i told|not use|correction|rule|wrong|next time|in this (repo|project)"
    r"|nie|niemals|immer|jamais|toujours|nunca|siempre"
    r"|sempre|никогда|всегда)\b|\buse\b.{1,80}\bnot\b"
    r"|不要|不对|不對|不许|不准|禁止|错了|改用|总是|永远|必须|记住|以后都|[别別][再用改动删加写]"
    r"|必ず|ないで|違います|ではなく|じゃなくて|항상|하지 마|말고",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Piece:
    """One memory as evidence. Pieces with the same `origin` are not independent of each other."""

    session: str
    line: Line
    basis: Basis
    origin: str
    is_standing: bool
    """It looks like a correction or a rule of the user's."""

    @property
    def reference(self) -> str:
        return f"{self.session}/{self.line.id}"


def unread(session: str, ledger: Ledger, watermark: int, forgotten: Container[str]) -> list[Piece]:
    """Observations on the session's branch, and the user's corrections that no model has observed yet."""
    branch = ledger.current()
    stored = takewhile(lambda line: line.position > watermark, reversed(branch.opinion.sequence))
    lines = [
        line
        for line in stored
        if line.memory.kind == "observation" and probes.stands(ledger, branch, line.id)
    ]
    words = (line for line in branch.pool.newest([Tier.USER]) if line.is_digest)
    lines += takewhile(lambda line: line.position > watermark, words)
    pieces = (
        _piece(session, ledger, line)
        for line in sorted(lines, key=lambda line: (line.position, line.sort_key))
    )
    return [
        piece
        for piece in pieces
        if piece.line.id not in forgotten
        and not _was_taken_back(ledger, piece)
        and not (piece.basis == "user" and piece.origin in forgotten)
        and (piece.is_standing or not piece.line.is_digest)
    ]


def is_trivial(pieces: list[Piece]) -> bool:
    stands_out = any(
        piece.is_standing or piece.line.memory.relevance in ("high", "critical") for piece in pieces
    )
    return not stands_out and len(pieces) < MIN_OBSERVATIONS


def corrections(session: str, ledger: Ledger, most: int) -> list[Piece]:
    """The user's corrections, the latest first. A message that has been observed is told by its observations."""
    lines = islice(ledger.current().pool.newest([Tier.USER]), MAX_LINES_SEARCHED)
    pieces = [
        _piece(session, ledger, line) for line in lines if line.is_digest or line.memory.kind == "observation"
    ]
    standing = [piece for piece in pieces if piece.is_standing and not _was_taken_back(ledger, piece)]
    observed = {piece.origin for piece in standing if not piece.line.is_digest}
    return [piece for piece in standing if not (piece.line.is_digest and piece.origin in observed)][:most]


def _was_taken_back(ledger: Ledger, piece: Piece) -> bool:
    """True for an observation of a retracted message, and for a message whose observation was retracted."""
    if piece.line.is_digest:
        return not ledger.retracted.isdisjoint(ledger.cited_by.get(piece.line.anchor.id, ()))
    return piece.origin in ledger.retracted


def _piece(session: str, ledger: Ledger, line: Line) -> Piece:
    memory = line.memory
    entries = [ledger.nodes[source].entry for source in memory.sources]
    said = [entry for entry in entries if entry.author == "user"]
    # Whatever the observer called it, a memory that also cites a tool may hold that tool's words.
    if memory.basis != "user" or not said or any(entry.author not in ("user", "agent") for entry in entries):
        basis = (
            "tool"
            if memory.basis == "user" and "tool" in {digest.BASIS[e.author] for e in entries}
            else memory.basis
        )
        return Piece(
            session, line, "agent" if basis == "user" else basis, fingerprint("session", session), False
        )
    texts = [memory.text, *(entry.text for entry in said)]
    cued = any(len(text) <= MAX_CORRECTION_CHARACTERS and _STANDING.search(text) for text in texts)
    return Piece(session, line, "user", said[0].digest, cued or (line.is_constraint and not line.is_digest))
