"""What wording suggests, with no model. A cue only orders lines or wakes a model, so a wrong one costs little."""

import re

MAX_NARRATION_CHARACTERS = 240
MAX_RULE_MESSAGE_CHARACTERS = 2000  # a longer message is a paste

_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+|\n+")
_GO_ON = (
    r"ok(?:ay)?|k|y|yes|yeah|yep|sure|fine|good|great|nice|cool|perfect|right|alright|thanks?|thank you|thx|please|"
    r"continue|go|go on|go ahead|carry on|keep going|proceed|next|do it|lgtm|sounds good|looks good|no problem|"
    r"ja|weiter|danke|oui|merci|sí|si|vale|gracias|да|дальше|好的?|可以|继续|谢谢|はい|続けて|네"
)
_ACKNOWLEDGEMENT = re.compile(rf"(?:\W*(?:{_GO_ON})\b)+\W*", re.IGNORECASE)
_APPROVAL = re.compile(
    r"^\W*(?:yes|yeah|yep|sure|do|lgtm|sounds good|ja|oui|sí|да|好|可以)\b"
    r"|\b(?:approved?|go ahead|proceed|do (?:it|that)|implement (?:it|that|this|the plan))\b",
    re.IGNORECASE,
)
_RULE = re.compile(
    r"\b(?:never|always|must|from now on|under no circumstances|niemals|jamais|nunca|никогда)\b"
    r"|^\W*(?:(?:and|but|also|please),? )*(?:do not|don['’]?t|only use|avoid)\b|不要|永远|必须",  # noqa: RUF001
    re.IGNORECASE,
)
_RULE_HINT = re.compile(
    "never|always|must|now on|under no|do not|don|only use|avoid|niemals|jamais|nunca|[^\\x00-\\x7f]"
)
_SUCCESS = re.compile(
    r"\b(?:(?:tests?|checks?|build) (?:\w+ )?(?:pass(?:e[sd]|ing)?|succeeds?)|(?:is|are|now|been) (?:fixed|resolved)"
    r"|(?:fix|it|this|that) works|works now|verified|ready to (?:submit|merge|ship))\b",
    re.IGNORECASE,
)
_LABEL = re.compile(r"^[A-Z]{4,12}: ")
_ANNOUNCEMENT = re.compile(
    r"^(?:(?:now|next|first|then|so|also|and|but|finally|actually|wait|ok|okay|good|great|perfect)\W+)*"
    r"(?:let me|let['’]s|I['’]ll|I will|I['’]m going to|(?:I |we )?(?:also |still )?need to|I should|I want to)\b"  # noqa: RUF001
    r"|^(?:now|next)\b.*:$",
    re.IGNORECASE,
)
# Words that name nothing, such as "Good catch." or "I see the pattern now."
_CHATTER = re.compile(
    r"(?:\W*(?:good|great|perfect|excellent|ok|okay|right|done|hmm|ah|now|I|see|got|it|you|re|catch|point|the"
    r"|pattern|issue|problem|clearly|that|works|found|understand)\b)*\W*",
    re.IGNORECASE,
)
_REASON = re.compile(r"\b(?:because|since|instead|rather than|so that|otherwise)\b", re.IGNORECASE)


def is_acknowledgement(text: str) -> bool:
    """True for "ok", "thanks, go on" and the like, which ask for nothing of their own."""
    return len(text) <= 40 and _ACKNOWLEDGEMENT.fullmatch(text) is not None


def approves(text: str) -> bool:
    return is_acknowledgement(text) or _APPROVAL.search(text[:200]) is not None


def asks(text: str) -> bool:
    """Whether a reply ends by asking something, or by offering a choice."""
    return (
        re.search(r"[?\uff1f]|\b(?:options?|which|choose|let me know)\b", text[-500:], re.IGNORECASE)
        is not None
    )


def claims_success(remark: str) -> bool:
    return _SUCCESS.search(remark[:2000]) is not None


def rules_in(message: str) -> list[str]:
    """The sentences of a user's message that are worded as rules."""
    if len(message) > MAX_RULE_MESSAGE_CHARACTERS or not _RULE_HINT.search(message.lower()):
        return []
    return [part for part in _SENTENCE_END.split(message) if _RULE.search(part) and not part.endswith("?")]


def is_narration(remark: str) -> bool:
    """Whether the words before a tool call only announce it, as "Let me check:" does."""
    return len(remark) <= MAX_NARRATION_CHARACTERS and not without_narration(remark)


def without_narration(remark: str) -> str:
    """What the words before a tool call find, decide or explain."""
    sentences = _SENTENCE_END.split(_LABEL.sub("", remark.strip()))
    kept = [part for part in sentences if not _ANNOUNCEMENT.search(part) or _REASON.search(part)]
    if kept and kept[-1].endswith(":") and len(kept[-1]) < 80 and not _REASON.search(kept[-1]):
        kept.pop()  # in any language, it leads into the call
    text = " ".join(kept).strip()
    return "" if _CHATTER.fullmatch(text) else text
