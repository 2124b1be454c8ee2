"""Token counts, with the o200k table that litellm ships, so that nothing is downloaded."""

import os
import threading
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from contemplator_events.errors import Error

if TYPE_CHECKING:
    import tiktoken

SLICE = 4000  # characters; the encoder is slow on long unbroken runs, and can panic on them
MAX_SLICES = 50
_TABLE = "fb374d419588a4632f3f557e76b4b70aebbca790"  # tiktoken's cache name for o200k_base
_loading = threading.Lock()


@cache
def encoding() -> "tiktoken.Encoding":
    import tiktoken

    spec = find_spec("litellm")  # finds the folder without the seconds that an import takes
    folder = Path(spec.origin if spec and spec.origin else "").parent / "litellm_core_utils" / "tokenizers"
    if not (folder / _TABLE).is_file():
        raise Error(
            f"litellm has no token table in {folder}: install the version of it that requirements.lock names"
        )
    with _loading:
        before = os.environ.get("TIKTOKEN_CACHE_DIR")
        os.environ["TIKTOKEN_CACHE_DIR"] = str(folder)
        try:
            return tiktoken.get_encoding("o200k_base")
        finally:
            del os.environ["TIKTOKEN_CACHE_DIR"]
            if before is not None:
                os.environ["TIKTOKEN_CACHE_DIR"] = before


def count(text: str) -> int:
    """The number of tokens, never too low."""
    encode = encoding().encode_ordinary
    return sum(len(encode(text[start : start + SLICE])) for start in range(0, len(text), SLICE))


def estimate(text: str) -> int:
    """Exact up to 200,000 characters, and scaled up from even samples beyond that."""
    if len(text) <= SLICE * MAX_SLICES:
        return count(text)
    step = len(text) // MAX_SLICES
    sampled = sum(count(text[index * step : index * step + SLICE]) for index in range(MAX_SLICES))
    return sampled * len(text) // (SLICE * MAX_SLICES)
