"""Our memory, made by the real product in an embedded runtime that is thrown away afterwards."""

import json
import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import contemplator
from benchmarks.exam.memory import Memory, Spend
from benchmarks.exam.models import Json, Model
from benchmarks.exam.proxy import Proxy
from benchmarks.exam.transcript import Transcript, slices
from contemplator.runtime import embedded
from contemplator.runtime.home import Home

ONLY_MEMORY = {
    "contemplator_enabled": False,
    "reviewer_enabled": False,
    "dreamer_enabled": False,
    "project_memory": False,
    "daily_token_budget": 0,
}

logger = logging.getLogger("exam")


class ModelFailed(contemplator.Error):
    """The workers gave up, so the memory is not the one that was to be examined."""


def with_no_model(transcript: Transcript, step_tokens: int, settings: Json) -> Memory:
    return _publish(transcript, step_tokens, settings | {"model": "none"})


def with_model(transcript: Transcript, step_tokens: int, settings: Json, model: Model) -> Memory:
    with Proxy(model) as proxy:
        route = {"model": proxy.alias(), "api_base": proxy.url, "api_key": proxy.key}
        # The proxy's own request is to time out first, or a worker would repeat one that is still open.
        route["request_timeout_seconds"] = model.timeout_seconds + 10
        try:
            return _publish(transcript, step_tokens, settings | route)
        except ModelFailed:
            proxy.forget_refused()
            raise


def _publish(transcript: Transcript, step_tokens: int, settings: Json) -> Memory:
    """After each slice the observer finishes, and then the summarizer.

    Side by side, what each is shown would depend on which was quicker, and a rerun would miss the cache.
    """
    with _scratch_home() as folder:
        settings = ONLY_MEMORY | settings
        with (
            contemplator.connect(**settings | {"summarizer_enabled": False}) as observing,
            contemplator.connect(**settings) as summarizing,
        ):
            file = folder / "session.jsonl"
            for _ in _grow(file, transcript, step_tokens):
                observed = observing.ingest(file)
                _finish(observed, "observer")
                session = summarizing.session(observed.id)
                _finish(session, "summarizer")
            spends = (session.status()["roles"][role]["spend"] for role in ("observer", "summarizer"))
            text = session.render(cap=settings["memory_max_tokens"])
            return Memory(text, *(Spend(spend["calls"], spend["input"]) for spend in spends))


def _finish(session: contemplator.Session, role: str) -> None:
    session.wait()
    status = session.status()
    about = status["roles"][role]
    if about["models"] and (about["state"] in ("failing", "retrying") or status["backlog"]["entries"]):
        cause = (about["last_error"] or {}).get("cause", "some entries were never observed")
        outcome = "fell back to the digest" if role == "observer" else "was not summarized"
        raise ModelFailed(f"the {role} failed, so our memory {outcome}: {cause}")


def _grow(file: Path, transcript: Transcript, step_tokens: int) -> Iterator[None]:
    """Write a Pi file of the conversation alone, and yield after each slice."""
    kept = {name: transcript.header.get(name) for name in ("type", "id", "timestamp", "cwd")}
    file.write_text(json.dumps(kept | {"version": 3}) + "\n")
    steps, parent = list(slices(transcript.entries, step_tokens, clipped=False)), None
    for number, entries in enumerate(steps, 1):
        logger.info("  slice %d of %d", number, len(steps))
        with file.open("a") as lines:
            for entry in entries:
                lines.write(json.dumps(entry.raw | {"parentId": parent}) + "\n")
                parent = entry.id
        yield


@contextmanager
def _scratch_home() -> Iterator[Path]:
    """None of the caller's own settings gets in, so that scores can be compared."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ours = ("CONTEMPLATOR_", "PI_")
        variables = {key: value for key, value in os.environ.items() if not key.startswith(ours)} | {
            "CONTEMPLATOR_HOME": str(folder / "home"),
            "CONTEMPLATOR_CONFIG": os.devnull,
            "PI_CODING_AGENT_DIR": str(folder / "pi"),
        }
        try:
            with patch.dict(os.environ, variables, clear=True):
                yield folder
        finally:
            embedded.stop(Home(folder / "home"))
