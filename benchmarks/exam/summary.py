"""The baseline: a running summary, such as a host writes when it compacts."""

import logging

from benchmarks.exam.memory import Memory, Spend, within_cap
from benchmarks.exam.models import Json, Model, input_tokens, message, prompt
from benchmarks.exam.transcript import Transcript, as_text, slices
from contemplator.core.text.tokens import count

WORDS_PER_TOKEN = 0.6  # of text that is full of paths and identifiers

logger = logging.getLogger("exam")


def running_summary(transcript: Transcript, step_tokens: int, cap: int, model: Model) -> Memory:
    """A summary that is over the cap gets one chance to be shortened before its end is cut off."""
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
        summary = write(
            f"<summary>\n{summary or '(none yet)'}\n</summary>\n\n"
            f"<transcript>\n{as_text(entries)}\n</transcript>\n\nWrite the new summary."
        )
        if (size := count(summary)) > cap:
            summary = write(
                f"<summary>\n{summary}\n</summary>\n\nThis summary has {size:,} tokens, and the limit is "
                f"{cap:,}. Write it again so that it fits, losing as little as you can."
            )
        summary = within_cap(summary, cap)
    return Memory(summary, summarizer=spend)
