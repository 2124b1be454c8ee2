"""The baseline: a running summary, such as a host writes when it compacts."""

import logging

from benchmarks.exam.memory import Memory, Spend, within_cap
from benchmarks.exam.models import Json, Model, input_tokens, message, prompt
from benchmarks.exam.transcript import Transcript, as_text, slices
from contemplator.core.text.tokens import count

WORDS_PER_TOKEN = 0.6  # of text that is full of paths and identifiers
CHARACTERS_PER_TOKEN = 3.7
MIN_SHARE = 0.8  # of the cap; models write far less than they are asked to

logger = logging.getLogger("exam")


def running_summary(transcript: Transcript, step_tokens: int, cap: int, model: Model) -> Memory:
    """A summary that is well under the cap gets one chance to grow, and one that is over it to shrink."""
    spend, summary = Spend(), ""
    instructions = prompt("summary", tokens=cap, words=round(cap * WORDS_PER_TOKEN))

    def write(text: str) -> str:
        messages: list[Json] = [instructions, message("user", text)]
        spend.calls += 1
        spend.input_tokens += input_tokens({"messages": messages})
        return model.write(messages)

    steps = list(slices(transcript.entries, step_tokens, clipped=True))
    for number, entries in enumerate(steps, 1):
        logger.info("  slice %d of %d", number, len(steps))
        material = (
            f"<summary>\n{summary or '(none yet)'}\n</summary>\n\n"
            f"<transcript>\n{as_text(entries)}\n</transcript>"
        )
        summary = write(
            f"{material}\n\nWrite the new summary, in close to {cap * CHARACTERS_PER_TOKEN:,.0f} characters."
        )
        if (size := count(summary)) < MIN_SHARE * cap and count(material) > 2 * cap:
            summary = write(
                f"{material}\n\n<draft>\n{summary}\n</draft>\n\nThis draft of the new summary has only {size:,} "
                f"tokens. Write it again, {0.95 * cap / max(size, 1):.1f} times as long, "
                f"with the facts that it left out."
            )
        if (size := count(summary)) > cap:
            summary = write(
                f"<summary>\n{summary}\n</summary>\n\nThis summary has {size:,} tokens, and the limit is "
                f"{cap:,}. Write it again so that it fits, losing as little as you can."
            )
        summary = within_cap(summary, cap)
    return Memory(summary, summarizer=spend)
