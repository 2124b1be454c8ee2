"""Finds credentials in text: by a vendor's prefix, by the words around them, or by the name they are given.

Every search takes linear time. RE2 sees to that for one match, and the patterns are kept apart so that none
can read far ahead while another finds many short matches.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any, Literal

import re2

Span = tuple[int, int]
Kind = Literal["password", "secret", "key"]
"""What a name promises. A bare `key` may be anything, so its value must look random."""

JUDGED_BYTES = 200  # of a value, to decide whether it is a secret
MIN_RANDOM_CHARACTERS = 20

# These prefixes are also the ends of ordinary words, so they count only where a word starts.
_WORD_START = r"(?:\b|_|\\[nrt]|%[0-9A-F]{2}|\[[0-9;]*[mK])"
_SHORT_PREFIXES = (
    r"sk-(?:ant|proj|or|svcacct|admin|lf)-[\w-]{16,}",
    r"sk-[A-Za-z0-9]{20,}[\w-]*",
    r"(?:[sr]k_(?:live|test)|whsec|gsk|hf|npm)_[A-Za-z0-9]{16,}",
    r"(?:r8|sbp|sk|ntn|pul|dapi|nvapi|csk|tvly|xai|pplx)[_-][A-Za-z0-9]{32,}[\w-]*",
    r"(?:dapi|SK)[0-9a-f]{32}\b",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"hv[sb]\.[A-Za-z0-9][\w-]{23,}",
)
_LONG_PREFIXES = (
    r"(?:gh[pousr]|do[por]_v1|shp(?:at|ss|ca|pa)|lin_api|glsa|sntry[su]|lsv2_(?:pt|sk))_[A-Za-z0-9]{16,}\w*",
    r"(?:github_pat|dckr_pat|sb_secret|pscale_(?:pw|tkn)|figd|rubygems)_[\w-]{20,}",
    r"(?:gl(?:pat|rt|dt|ptt)|GOCSPX|PMAK|NRAK|xkeysib|sq0(?:atp|csp)|tskey-(?:auth|api|client))-[\w-]{16,}",
    r"(?:xox[abceprs]|xapp)-[0-9A-Za-z][\w-]{9,}",
    r"(?:AIza|pypi-AgE|AGE-SECRET-KEY-1|ATATT3|dp\.(?:pt|st|sa)\.)[\w-]{30,}",
    r"ya29\.[\w.-]{20,}",
)
_VALUE = r"([^\s\"'`$<{\[*\\-][^\s\"'`\\]{2,})"
_QUOTE = r"\\?[\"']?"
_SAME_COMMAND = r"(?:[^\n|;&]|\\\n)*?\s"

# The group is the secret, and the words around it stay.
_PATTERNS = (
    r"(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:(?:-{0,4}[^-])*-{5,}END [A-Z ]*PRIVATE KEY[A-Z ]*-----"
    r"|(?:(?:\s|\\[nr])+[A-Za-z0-9+/=]{16,})+))",
    rf"{_WORD_START}({'|'.join(_SHORT_PREFIXES)})",
    rf"({'|'.join(_LONG_PREFIXES)})",
    r"(eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]{8,})",
    rf"{_WORD_START}(SG\.[\w-]{{16,}}\.[\w-]{{16,}})",
    r"[0-9]{8,10}:(AA[\w-]{33,})",  # a Telegram bot
    r"(hooks\.slack\.com/(?:services|workflows|triggers)/[\w/]{20,})",
    r"discord(?:app)?\.com/api/webhooks/[0-9]+/([\w-]{30,})",
    r"://[^\s:/@]*:([^\s/@$<{*\[][^\s/]*)@",
    r"https?://([0-9a-f]{32,})@",
    r"(?i:[?&;](?:sig|signature|x-amz-signature|x-goog-signature)=)([\w%+/=-]{20,})",
    rf"(?i:authorization{_QUOTE}\]?\s*[:=,]\s*{_QUOTE}(?:basic|token|bearer|bot|api-?key) )([\w.~+/=-]{{8,}})",
    rf"{_WORD_START}Bearer ([\w.~+/=-]{{20,}})",
    r"(?i:cookie:[^\n]*?(?:session|sess|sid)[_-]?(?:id)?=)([\w.%+/=:-]{16,})",
    rf"curl\b{_SAME_COMMAND}(?:-[a-zA-Z]*u ?|--(?:proxy-)?user[ =]){_QUOTE}[^\s:\"']*:{_VALUE}",
    rf"(?:mysql|mysqldump|mysqladmin|mariadb)\b{_SAME_COMMAND}-p{_QUOTE}{_VALUE}",
    rf"(?:sshpass|(?:docker|podman|az) login|mongosh)\b{_SAME_COMMAND}-p ?{_QUOTE}{_VALUE}",
    rf"(?:redis|valkey)-cli{_SAME_COMMAND}-a {_QUOTE}{_VALUE}",
    rf"(?m:^|\\n|--)(?:requirepass|masterauth) {_QUOTE}{_VALUE}",
    rf"machine\s+\S+\s+login\s+\S+\s+password\s+{_VALUE}",
    rf"(?i:identified (?:with \w+ )?by|(?:with|login|encrypted) password) '{_VALUE}'",
    rf"(?:\bauth ?= ?|BasicAuth)\([\"'][^\s\"']+[\"'], ?[\"']{_VALUE}[\"']\)",
)

_NAME = r"[\w.-]*(?i:key|secret|token|pass|pw|credential|auth|salt)[\w.-]*"
# The first group is the name. The value starts where the match ends.
_LABELS = (
    rf"({_NAME}){_QUOTE}\]?(?:: ?&?(?:str|string|String) ?=|[ \t]*(?::=|=>|\?=|[:=]))[ \t]*",
    rf"(?:\B--|\bENV |\b(?:set|setx|setenv) )({_NAME}) +",
    rf"\([\"']({_NAME})[\"'], ?\B",
    rf"<({_NAME})>",
    rf"(?:name|key){_QUOTE}[:=] ?{_QUOTE}({_NAME}){_QUOTE},?\s+{_QUOTE}value{_QUOTE}[:=] ?",
)
_ASSIGNED = re.compile(
    rb"""[bru]?\\?(?P<quote>["'`])(?P<quoted>(?:(?!(?P=quote))[^\s\\])++)"""
    rb"""|(?P<bare>(?:[^\s"'`\\<>()\[\]{}&;,]++|[&;,](?![\w.-]{1,40}=|\s|$))++)(?P<opens>[(\[]|<\w)?"""
)
_PHRASE = re.compile(rb"""(["'])([^\n"'$<{\[][^\n"']{5,200})\1""")

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_QUALIFIERS = r"(?: (?:base|value|data|b|hex|prod|production|live|staging|dev|test|old|new))*$"
_KINDS: tuple[tuple[Kind, re.Pattern[str]], ...] = (
    (
        "password",
        re.compile(rf"(?:passw(?:or)?d|pass ?phrase|\b(?:db|ssh|store|key)?pass|\bpwd?){_QUALIFIERS}"),
    ),
    (
        "secret",
        re.compile(
            r"(?:secret|token|(?:api|secret|private|access|account|signing|encryption|master|auth|subscription)"
            rf" ?key){_QUALIFIERS}"
        ),
    ),
    ("key", re.compile(rf"(?:\w key|\bauth|\bcredentials?|\bsalt){_QUALIFIERS}")),
)
_HARMLESS_NAME = re.compile(
    r"\b(?:(?:public|pub|publishable|cache|primary|foreign|sort|partition|idempotency|object|row|gpg|host) key"
    r"|(?:page|next|continuation|max|min|bos|eos|pad|unk) token|(?:first|second|last|render|to|should) pass)$"
)
_STAND_IN = re.compile(
    r"[$<{\[(*=…]|%[(s]|%\w+%$|#\{|.*\.\.\.$|(?i:(?:.*[_-])?x{4,}$|your[_-]"
    r"|(?:true|false|null|none|undefined|required|optional|string|redacted)$)"
    r"|[A-Z]+(?:_[A-Z]+[0-9]{0,2})+(?:_[0-9])?$|https?://"
)
_MANUAL_WORD = re.compile(rb"(?i:pass(?:w(?:or)?d)?|option|flag|argument|parameter|switch|instead)")
_PATH = re.compile(r"[~.]*/")
_CODE = re.compile(
    r"[&*!@]?[A-Za-z_]\w*(?:(?:\??\.|::|->)[A-Za-z_]\w*)+!?$|:"
    r"|[A-Za-z_]\w*(?:Array|Key|Token|Secret|Password|String|Str|Bytes|Buffer|Type|_(?:key|token|secret|password))$"
)
_DIGIT_RUN = re.compile(r"[0-9]+")


def find(data: bytes) -> list[Span]:
    """Where the credentials are, in order. They may overlap."""
    spans: list[Span] = []
    any_of, patterns = _compiled()
    for index in any_of.Match(data) or ():
        matches = patterns[index].finditer(data)
        if index < len(_PATTERNS):
            spans += (match.span(1) for match in matches if not _MANUAL_WORD.fullmatch(match.group(1)))
        else:
            spans += _named(data, matches)
    return sorted(spans)


def is_secret_field(name: str, value: str) -> bool:
    """Whether a field of a tool's arguments holds a credential."""
    kind = _kind(name) if len(value) >= 8 and " " not in value else None
    if kind == "key":
        return _looks_random(value[:JUDGED_BYTES])
    return bool(kind) and not _STAND_IN.match(value[:JUDGED_BYTES])


@cache
def _compiled() -> tuple[Any, list[Any]]:
    """A set that says in one pass which patterns occur, and the patterns."""
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1  # byte by byte
    sources = [source.encode() for source in (*_PATTERNS, *_LABELS)]
    any_of = re2.Set.SearchSet(options)
    for source in sources:
        any_of.Add(source)
    any_of.Compile()
    return any_of, [re2.compile(source, options) for source in sources]


def _named(data: bytes, labels: Iterator[Any]) -> Iterator[Span]:
    """The secret ones among the values that follow these labels."""
    done = 0
    for label in labels:
        start = label.end()
        name = label.group(1)[-JUDGED_BYTES:].decode()
        if start < done or not (kind := _kind(name)):
            continue
        # In a shell or an env file a bare word is text. In code it is a variable.
        is_text = name.isupper() and data[label.end(1) : start] == b"="
        if kind == "password" and label.group().startswith(b"--"):
            is_text = not _MANUAL_WORD.fullmatch(data[start : start + 20].partition(b" ")[0])
        if is_text and kind == "password" and (phrase := _PHRASE.match(data, start)) and b" " in phrase[2]:
            done = phrase.end()
            yield phrase.span(2)
        elif (value := _ASSIGNED.match(data, start, start + JUDGED_BYTES)) and _is_secret(
            name, kind, value, is_text
        ):
            whole = _ASSIGNED.match(data, start) or value
            done = whole.end()
            yield whole.span("quoted" if whole["quote"] else "bare")


def _is_secret(name: str, kind: Kind, match: re.Match[bytes], is_text: bool) -> bool:
    value, quoted = (match["quoted"] or match["bare"]).decode(errors="replace"), bool(match["quote"])
    if match["opens"] or len(value) < 6 or _STAND_IN.match(value):
        return False
    if _looks_random(value):
        return True
    if kind == "key" or _PATH.match(value) or value.startswith("-") or (not quoted and _CODE.match(value)):
        return False
    if name.lower() in ("pass", "pwd") and not quoted and match.string.endswith(b": ", 0, match.start()):
        return False  # a test runner's verdict
    if value.replace("_", "").isdigit():
        return kind == "password" or len(value) >= MIN_RANDOM_CHARACTERS
    if is_text or (kind == "password" and quoted and value.lower() not in name.lower()):
        return True
    if quoted and name.isupper() and len(value) >= MIN_RANDOM_CHARACTERS:
        return True
    is_mixed = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    return is_mixed and (kind == "password" or (len(value) >= 8 and not _CODE.match(value)))


def _looks_random(value: str) -> bool:
    """Long, with digits strewn among its letters. The words of a path or an identifier are shorter."""
    return any(
        len(word) >= MIN_RANDOM_CHARACTERS and len(_DIGIT_RUN.findall(word)) >= 3
        for word in re.split(r"[.:]", value)
        if not re.fullmatch(r"[a-z0-9/_-]*/[a-z0-9/_-]*", word)
    )


@lru_cache(maxsize=4096)
def _kind(name: str) -> Kind | None:
    words = " ".join(_WORD.findall(name[-JUDGED_BYTES:])).lower()
    if _HARMLESS_NAME.search(words):
        return None
    return next((kind for kind, pattern in _KINDS if pattern.search(words)), None)
