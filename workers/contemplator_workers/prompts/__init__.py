"""The prompts: for each role a system text (ROLE.md) and its tools (ROLE.json)."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import StrictUndefined, Template

from contemplator_events.ids import fingerprint


@dataclass(frozen=True)
class Prompt:
    system: str
    tools: list[dict[str, Any]]
    version: str


@cache
def load(role: str, **switches: bool | str) -> Prompt:
    """The switches are the only variables. Nothing from a session is ever part of a template."""
    text, tools = ((files(__name__) / f"{role}.{ending}").read_text("utf-8") for ending in ("md", "json"))
    system = Template(text, undefined=StrictUndefined, trim_blocks=True).render(switches).strip()
    return Prompt(system, json.loads(tools), fingerprint(text, tools, length=8))
