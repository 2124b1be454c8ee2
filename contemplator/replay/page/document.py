"""The page as one file. Its policy lets it run its own script and style, and fetch nothing."""

import base64
import hashlib
import json
import os
import re
import stat
from importlib.resources import files
from pathlib import Path

from jinja2 import StrictUndefined, Template

from contemplator.replay.page.data import collect
from contemplator.replay.source import Recording
from contemplator_events.errors import BadInput

SCRIPTS = (
    "history.js",
    "renders.js",
    "widgets.js",
    "pane.js",
    "plots.js",
    "timeline.js",
    "panels.js",
    "graph.js",
    "reader.js",
    "detail.js",
    "address.js",
    "main.js",
)


def file_name(session_id: str) -> str:
    return f"contemplator-{re.sub(r'[^A-Za-z0-9_-]', '_', session_id)[:60]}.html"


def html(recording: Recording) -> str:
    style, script = _read("page.css"), "\n".join(['"use strict";', *map(_read, SCRIPTS)])
    # With no "<" in it, no text can end the element or open a comment.
    data = json.dumps(collect(recording), separators=(",", ":")).replace("<", "\\u003c")
    template = Template(_read("page.html"), undefined=StrictUndefined, autoescape=True)
    page: str = template.render(
        id=recording.id, style=style, script=script, data=data, hashes=[_hash(style), _hash(script)]
    )
    return page


def write(recording: Recording, path: Path) -> None:
    """The page holds the conversation, so only its owner may read it."""
    content = html(recording).encode(errors="replace")
    try:
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                os.chmod(path, 0o600)  # it may have been there before
            file.write(content)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None


def _read(name: str) -> str:
    return (files(__package__) / name).read_text("utf-8")


def _hash(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
