"""The lines that tell most about a long file, in any language."""

import re

_CODE = re.compile(
    r"^[ \t]*+((?:(?:export|public|pub|async|def|class|function|interface|type|fn|func|struct|enum)\b"
    r"|(?://|#|\*|/\*\*) \w|\"\"\"\w"
    r"|(?!(?:if|for|while|switch|catch)\b)(?:\w++ ){0,3}\w++\((?=.*\{$)).*)",
    re.MULTILINE,
)
_HEADING = re.compile(r"^#{1,4} .*", re.MULTILINE)


def of_code(text: str) -> str:
    """Its declarations and its comments, or all of it if it has none."""
    return "\n".join(_CODE.findall(text)) or text


def of_document(text: str) -> str:
    """Its headings first, so that they outlast a cut, and then its text."""
    headings = _HEADING.findall(text)
    return "\n".join([*headings, "…", text]) if len(headings) > 5 else text
