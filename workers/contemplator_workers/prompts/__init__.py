"""The agents' system prompts: one template, NAME.md, for each."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from jinja2 import StrictUndefined, Template


@dataclass(frozen=True)
class Prompt:
    """A system prompt, and the template that it was rendered from."""

    system: str
    template: str


@cache
def load(name: str, **switches: bool | str) -> Prompt:
    """Render a prompt. The switches are the only variables: nothing from a session is part of a template."""
    template = (files(__name__) / f"{name}.md").read_text("utf-8")
    system = Template(template, undefined=StrictUndefined, trim_blocks=True).render(switches).strip()
    return Prompt(system, template)
