"""The block in which reminders and guards' warnings reach an agent."""

import re
from collections.abc import Iterable


def block(texts: Iterable[str], budget_tokens: int | None = None) -> str:
    """The distinct texts that fit the budget, in one envelope. A token is reckoned as four bytes."""
    fitting, used = [], 0
    for text in dict.fromkeys(filter(None, map(str.strip, texts))):
        size = len(text.encode(errors="replace"))
        if budget_tokens is None or used + size <= budget_tokens * 4:
            fitting.append(text)
            used += size
    body = re.sub(r"<(?=/?system_reminder)", "&lt;", "\n\n".join(fitting), flags=re.IGNORECASE)
    return f"<system_reminder>\n{body}\n</system_reminder>" if body else ""
