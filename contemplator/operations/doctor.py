"""Checks an installation, and says what to do about each fault."""

import json
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

from contemplator import clock, config
from contemplator.core.search.index import Index
from contemplator.core.settings import ROLES, Settings
from contemplator.core.text import tokens
from contemplator.core.text.lines import plural, shorten
from contemplator.storage.backend import Backend
from contemplator.version import VERSION
from contemplator_events.errors import Error

MODEL_CHECK_SECONDS = 90


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "error"]
    subject: str
    text: str


def examine(call_models: bool = False) -> Iterator[Finding]:
    yield Finding("ok", "version", f"contemplator {VERSION} on Python {sys.version.split()[0]}")
    settings, problems = config.read({})
    for problem in problems:
        yield Finding("error" if problem.fatal else "warning", "settings", problem.text)
    if not problems:
        yield Finding("ok", "settings", f"all valid; your own go in {config.config_file()}")
    yield from _libraries()
    try:
        with closing(Backend.open(settings)) as backend:
            yield from _server(backend)
            yield from _work(backend)
            yield from _archive(backend)
    except Error as error:
        yield Finding("error", "Redis", str(error))
    yield from _models(settings, call_models)


def _libraries() -> Iterator[Finding]:
    try:
        Index()
        tokens.count("loads the table")
        yield Finding(
            "ok", "libraries", f"SQLite {sqlite3.sqlite_version} has FTS5, and tokens are counted offline"
        )
    except sqlite3.Error:
        yield Finding("error", "libraries", "this Python's SQLite lacks FTS5, which search needs")
    except Error as error:
        yield Finding("error", "libraries", str(error))


def _server(backend: Backend) -> Iterator[Finding]:
    where = f"embedded in {backend.runtime.home.path}" if backend.runtime else backend.store.address
    try:
        info = backend.store.run(lambda client: client.info())
    except Error:
        yield Finding("warning", "Redis", f"{where} answers, but refuses INFO, so its settings are unchecked")
        return
    name = (
        f"Valkey {info['valkey_version']}" if "valkey_version" in info else f"Redis {info['redis_version']}"
    )
    yield Finding("ok", "Redis", f"{name}, {where}, using {info['used_memory_human']}")
    if tuple(map(int, str(info["redis_version"]).split(".")[:2])) < (6, 2):
        yield Finding("error", "Redis", "version 6.2 or newer is needed")
    if not info.get("aof_enabled"):
        yield Finding(
            "warning",
            "persistence",
            "the append-only file is off, so a restart loses events: set appendonly yes",
        )
    elif (fsync := _configured(backend, "appendfsync")) not in ("always", None):
        text = f"appendfsync is {fsync}, so a power cut can lose acknowledged events: set appendfsync always"
        yield Finding("warning", "persistence", text)
    if "err" in (info.get("aof_last_write_status"), info.get("aof_last_bgrewrite_status")):
        yield Finding("error", "persistence", "Redis failed to write its append-only file: check its disk")
    if info["used_memory"] > 0.9 * (info.get("maxmemory") or float("inf")):
        yield Finding("warning", "memory", "Redis is near its maxmemory: raise it, or archive idle streams")
    if info.get("maxmemory_policy") != "noeviction":
        policy = info.get("maxmemory_policy")
        yield Finding(
            "warning", "eviction", f"{policy} may evict whole sessions: set maxmemory-policy noeviction"
        )


def _configured(backend: Backend, name: str) -> str | None:
    """Hosted servers and ACL users often refuse CONFIG."""
    try:
        return str(backend.store.run(lambda client: client.config_get(name))[name])
    except (Error, KeyError):
        return None


def _archive(backend: Backend) -> Iterator[Finding]:
    log, settings = backend.log, backend.settings
    archived = set(log.names()) - set(log.archive.idle(0))
    if unseen := sum(map(log.archive.is_out_of_reach, archived)):
        text = f"{log.archive.folder} lacks the files of {plural(unseen, 'archived stream')}"
        advice = "put them back" if backend.runtime else "only a worker that sees them can bring them back"
        yield Finding("error" if backend.runtime else "warning", "archive", f"{text}: {advice}")
    elif backend.runtime or settings.archive_dir:
        yield Finding("ok", "archive", f"{plural(len(archived), 'stream')} in {log.archive.folder}")


def _work(backend: Backend) -> Iterator[Finding]:
    workers = len(backend.schedule.workers())
    if workers or backend.runtime:
        yield Finding(
            "ok",
            "workers",
            f"{plural(workers, 'process', 'processes')} running" if workers else "start when needed",
        )
    else:
        yield Finding("warning", "workers", "none is running: start one with `contemplator worker`")
    if workers and (unserved := [role for role in ROLES if role not in backend.schedule.served_roles()]):
        yield Finding("warning", "workers", f"none serves the {' or the '.join(unserved)}: see --roles")
    today = clock.utc_day(clock.now())
    if usd_budget := backend.settings.daily_usd_budget:
        usd = backend.log.usd_spent_on(today)
        yield Finding(
            "ok" if usd < 0.9 * usd_budget else "warning", "budget", f"${usd:.2f} today, of ${usd_budget:g}"
        )
    spent, budget = backend.log.spent_on(today), backend.settings.daily_token_budget
    level: Literal["ok", "warning"] = "ok" if spent < 0.9 * budget else "warning"
    yield Finding(
        level, "budget", f"{spent:,} tokens today, " + (f"of {budget:,}" if budget else "with no daily limit")
    )


def _models(settings: Settings, call: bool) -> Iterator[Finding]:
    names = list(
        dict.fromkeys(model for role in ROLES for model in settings.models(role) if isinstance(model, str))
    )
    hosted = settings.model_copy(update={"relay": True})
    relayed = {str(model) for role in ROLES for model in hosted.models(role) if not isinstance(model, str)}
    if call and relayed:
        text = (
            f"{', '.join(sorted(relayed))} can be called only inside Pi, where /om:status shows any failure"
        )
        yield Finding("warning", "model", text)
    if not names:
        yield Finding(
            "ok", "model", "none is set: Pi's own model is used inside Pi, and the digest elsewhere"
        )
        return
    command = [sys.executable, "-P", "-m", "contemplator_workers.models.check"]
    command += ["--call", *names] if call else names
    seconds = MODEL_CHECK_SECONDS + (len(names) * settings.request_timeout_seconds if call else 0)
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=seconds, check=True)
    except subprocess.SubprocessError as error:
        yield Finding("error", "model", f"litellm did not load: {shorten(str(error), 300)}")
        return
    for level, text in json.loads(done.stdout.splitlines()[-1]):
        # A fleet's workers may have keys that this shell lacks.
        excused = level == "error" and settings.redis_url and not call
        yield Finding("warning" if excused else level, "model", text)
