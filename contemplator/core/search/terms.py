"""Text as words to index, and a query as FTS5 phrases. Nothing in a query is ever read as syntax."""

import re
import unicodedata
from itertools import groupby, pairwise

from contemplator.core.search import dates

MAX_PHRASES = 32

_CJK = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0002ffff"
_CJK_CHARACTER = re.compile(f"[{_CJK}]")
_QUERY_PART = re.compile(f"([{_CJK}]+)|([^\\s{_CJK}]+)")
_VARIATION_SELECTOR = re.compile("[\ufe00-\ufe0f]")  # a mark, but of the emoji before it
_CAMEL_WORD = re.compile(r"\b(?=\w{0,80}?(?:[a-z0-9][A-Z]|[A-Z]{2}[a-z]))\w{3,80}\b", re.ASCII)
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_STOP_WORDS = frozenset(
    """a about after all also am an and any are as at be been before being but by can could did do does
    for from had has have he her him his how i if in into is it its me my of on or our s she should so
    t than that the their them then there these they this those to us was we were what when where which
    who whom why will with would you your""".split()  # noqa: SIM905
)


def indexed(text: str) -> str:
    """CJK is written without spaces, so each character is a word. `getUser` is also `get user`."""
    text = _normalized(text)
    humps = (_HUMP.sub(" ", word) for word in dict.fromkeys(_CAMEL_WORD.findall(text)))
    return " ".join([text if text.isascii() else _CJK_CHARACTER.sub(r" \g<0> ", text), *humps])


def phrases(query: str) -> list[str]:
    """A path or an identifier counts as a whole and by its parts; CJK by its pairs of characters."""
    found: list[str] = []
    for cjk, other in _QUERY_PART.findall(_normalized(query[:4000])):
        if cjk:
            found += [" ".join(cjk), *map(" ".join, pairwise(cjk))]
            continue
        words = _words(other)
        parts = [part for word in words for part in _HUMP.split(word)]
        if not all(word.lower() in _STOP_WORDS for word in words[1:]):  # not for "Ann's" or "don't"
            found.append(" ".join(words))
        found += [*words, " ".join(parts), *parts] if parts != words else words
    unique = list(dict.fromkeys(phrase.lower() for phrase in found))
    telling = [phrase for phrase in unique if phrase not in _STOP_WORDS]
    return (telling or unique)[:MAX_PHRASES]


def searched(query: str) -> list[str]:
    """The phrases of a query, and the words for any date that it names."""
    return phrases(query) + dates.named_in(query[:4000])[:MAX_PHRASES]


def keywords(text: str) -> list[str]:
    """The distinct words of a text that tell something, or in CJK its pairs of characters."""
    found: list[str] = []
    for cjk, other in _QUERY_PART.findall(_normalized(text[:4000])):
        found += list(map(" ".join, pairwise(cjk))) or [cjk] if cjk else _words(other.lower())
    return [word for word in dict.fromkeys(found) if word not in _STOP_WORDS]


def excerpt(text: str, query: str, limit: int) -> str:
    """The part of a text around the most telling place where the query matches."""
    if len(text) <= limit:
        return text
    wanted = [query.strip(), *sorted(phrases(query), key=len, reverse=True)]
    patterns = (r"[\W_]{0,3}".join(map(re.escape, phrase.split())) for phrase in wanted if phrase)
    match = next(filter(None, (re.search(pattern, text, re.IGNORECASE) for pattern in patterns)), None)
    start = max(0, min((match.start() if match else 0) - limit // 3, len(text) - limit))
    before, after = "…" if start else "", "…" if start + limit < len(text) else ""
    return before + text[start : start + limit] + after


def _normalized(text: str) -> str:
    """An accent counts the same whether it is a part of its letter or follows it."""
    return text if text.isascii() else _VARIATION_SELECTOR.sub(" ", unicodedata.normalize("NFC", text))


def _words(text: str) -> list[str]:
    """Runs of letters, digits and combining marks. A regular expression's `\\w` would part a word at a mark."""
    runs = groupby(text, lambda character: unicodedata.category(character)[0] in "LNM")
    return ["".join(run) for is_word, run in runs if is_word]
