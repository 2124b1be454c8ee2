"""Takes session files in order through one scratch project, in an embedded runtime that is thrown away."""

import logging
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from contemplator import BadInput, Error, clock, config
from contemplator.core.settings import Settings
from contemplator.engine import ingest, prompts
from contemplator.engine.connection import Connection
from contemplator.engine.live import LiveSession
from contemplator.formats import known
from contemplator.runtime import embedded
from contemplator.runtime.home import Home
from contemplator_events.ids import random_id
from contemplator_events.types.conversation import SessionOpened

# Of the caller's settings, only the way to the model counts.
KEPT = {"api_base", "api_key", "model_window", "reasoning_effort", "retry_base_seconds"}
ONLY_DREAMS = {"contemplator_enabled": False, "summarizer_enabled": False, "daily_token_budget": 0}
MAX_PASSES = 50  # of the dreamer over one session


class ModelFailed(Error):
    """The workers gave up, so the notes are not those that the model would have made."""


@contextmanager
def scratch(**chosen):
    """A project in an empty folder, with its connection."""
    own = config.load(logging.warning).model_dump(include=KEPT)
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(home=Path(folder, "home"), **own, **ONLY_DREAMS, **chosen)
        if not (settings.models("observer") and settings.models("dreamer")):
            raise BadInput("the observer and the dreamer need litellm models")
        Path(folder, "project").mkdir()
        try:
            with Connection(settings, logging.warning) as connection:
                yield connection, connection.project_at(Path(folder, "project"))
        finally:
            embedded.stop(Home(settings.home))


def reports(connection, project, files):
    """A Markdown report after each file has been observed and dreamt."""
    transcripts = [known.read(file, logging.warning) for file in files]
    for number, (file, transcript) in enumerate(zip(files, transcripts, strict=True), 1):
        opened = transcript.opened.model_copy(update={"cwd": str(project.root)})
        ingest.publish(connection, replace(transcript, opened=opened))
        session = connection.session(transcript.id)
        session.request_observation()
        session.wait_until_idle(None)
        _check(session, "observer")
        dreamt = _dream(project)
        following = transcripts[number].entries if number < len(transcripts) else []
        prompt = next((entry.text for entry in following if entry.role == "user"), "")
        with session.read() as ledger:
            ended = ledger.leaf.entry.at if ledger.leaf else clock.now()
        with patch.object(
            clock, "now", return_value=ended
        ):  # or the notes of an old recording would have faded
            section, relevant = _told(connection, project, prompt)
        parts = {
            "The dream": "\n".join(dreamt),
            "Notes, pages and skills": project.listing(),
            "Their evidence": _evidence(project),
            "Files": "\n".join(
                f"==> {path.relative_to(project.root)}\n{path.read_text('utf-8')}"
                for path in sorted(project.root.rglob("*.md"))
            ),
            "The next session's system prompt gets": section,
            "Its first prompt gets": relevant,
        }
        body = (
            f"## {title}\n\n`````text\n{text.strip() or '(nothing)'}\n`````" for title, text in parts.items()
        )
        yield "\n\n".join([f"# After session {number}: {file.name}", *body])


def _dream(project):
    dreamt = []
    for _ in range(MAX_PASSES):
        dreamt.append(project.dream())
        _check(project, "dreamer")
        with project.read() as ledger:
            if not ledger.pending:
                return dreamt
    raise ModelFailed(f"the session was not dreamt to its end in {MAX_PASSES} passes")


def _check(stream, role):
    with stream.read() as ledger:
        if ledger.work.health[role].consecutive_failures:
            raise ModelFailed(f"the {role} failed: {ledger.work.errors[role].cause}")


def _told(connection, project, prompt):
    """What a host would get for a new session. Nothing is published to that session."""
    cwd = str(project.root)
    opened = SessionOpened(at=clock.now(), cwd=cwd)
    live = LiveSession(connection, random_id(), opened, cwd=cwd, trusted=True, subagent=False)
    return prompts.system_section(live), prompts.relevant_notes(live, prompt)


def _evidence(project):
    notes = (note for note in project.notes() if note.kind == "note")
    return "\n".join(
        f"[{note.id}] rests on {cited}" for note in notes for cited in project.recall(note.id).cites
    )
