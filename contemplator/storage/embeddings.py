"""Embeddings for search. They come from a process of the workers' package, and are cached on disk by hash."""

import hashlib
import json
import sqlite3
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import closing
from typing import Any

from contemplator.core.settings import Settings
from contemplator.core.text.clean import clean
from contemplator.core.text.lines import shorten

CACHE = "embeddings.db"
MAX_CHARACTERS = 1000  # of each text
BATCH = 64
BATCH_SECONDS = 300  # the first may have to download a local model
FAILURE_COOLDOWN_SECONDS = 60


class Embeddings:
    """A search waits `timeout_seconds` for them, then goes by keywords while they are finished for the next."""

    def __init__(self, settings: Settings, warn: Callable[[str], None]) -> None:
        self.timeout_seconds: float = 600
        self._warn = warn
        self._settings = settings
        self._vectors: dict[bytes, bytes] = {}
        self._process: subprocess.Popen[str] | None = None
        self._busy = threading.Lock()
        self._paused_until = 0.0

    def similarities(self, query: str, texts: Sequence[str]) -> dict[int, float]:
        if (
            not query
            or not texts
            or time.monotonic() < self._paused_until
            or not self._busy.acquire(timeout=self.timeout_seconds)
        ):
            return {}
        outcome: Future[dict[int, float]] = Future()
        threading.Thread(target=self._work, args=(query, texts, outcome), daemon=True).start()
        try:
            return outcome.result(self.timeout_seconds)
        except TimeoutError:
            return {}

    def close(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            process.wait()

    def _work(self, query: str, texts: Sequence[str], outcome: "Future[dict[int, float]]") -> None:
        found: dict[int, float] = {}
        try:
            import numpy

            rows = self._embed([query, *texts])
            matrix = numpy.frombuffer(b"".join(rows), numpy.float32).reshape(len(rows), -1)
            found = dict(enumerate((matrix[1:] @ matrix[0]).tolist()))
        except (OSError, ValueError, sqlite3.Error) as error:
            self._paused_until = time.monotonic() + FAILURE_COOLDOWN_SECONDS
            self.close()
            self._warn(
                f"embedding failed, so search goes by keywords alone: {shorten(clean(str(error)), 300)}"
            )
        finally:
            self._busy.release()
            outcome.set_result(found)

    def _embed(self, texts: list[str]) -> list[bytes]:
        # The model is a part of each key, so another model starts a new index.
        model = f"{self._settings.embedding_model} {self._settings.embedding_api_base} "
        cut = [text[:MAX_CHARACTERS].strip() or "(nothing)" for text in texts]
        keys = [hashlib.sha256((model + text).encode()).digest()[:16] for text in cut]
        if missing := {key: text for key, text in zip(keys, cut, strict=True) if key not in self._vectors}:
            self._settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._settings.home / CACHE)) as cache:
                cache.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
                for key in missing:
                    self._vectors.update(
                        cache.execute("SELECT key, vector FROM vectors WHERE key = ?", (key,))
                    )
                new = [key for key in missing if key not in self._vectors]
                for batch in (new[start : start + BATCH] for start in range(0, len(new), BATCH)):
                    rows = list(zip(batch, self._ask([missing[key] for key in batch]), strict=True))
                    with cache:
                        cache.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)
                    self._vectors.update(rows)
        return [self._vectors[key] for key in keys]

    def _ask(self, texts: list[str]) -> list[bytes]:
        import numpy

        command = [sys.executable, "-P", "-m", "contemplator_workers.models.embedder"]
        pipes: dict[str, Any] = {
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.DEVNULL,
        }
        process = self._process = self._process or subprocess.Popen(command, text=True, **pipes)
        assert process.stdin
        assert process.stdout
        request = self._settings.model_dump(
            mode="json", include={"embedding_model", "embedding_api_base", "embedding_api_key"}
        )
        watchdog = threading.Timer(BATCH_SECONDS, process.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            print(json.dumps(request | {"texts": texts}), file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline() or '{"error": "the embedding process ended"}')
        finally:
            watchdog.cancel()
        if "error" in answer:
            raise ValueError(answer["error"])
        vectors = numpy.array(answer["vectors"], numpy.float32)
        return [
            row.tobytes() for row in vectors / numpy.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
        ]
