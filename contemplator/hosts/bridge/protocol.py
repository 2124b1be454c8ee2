"""The parameters of the bridge's methods. Unknown keys are ignored, so a newer host can add some."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from contemplator.core.text.clean import clean

VERSION = 1


def _placed(entry: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(entry.get("id"), str) or not isinstance(entry.get("parentId"), str | None):
        raise ValueError("an entry needs a string as its id, and a string or null as its parentId")
    return entry


Text = Annotated[Any, AfterValidator(lambda value: clean(value) if isinstance(value, str) else "")]


class Params(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True)


class Initialize(Params):
    protocol: int
    header: dict[str, Any]
    file: str | None = None
    settings: dict[str, Any] | None = None
    flags: dict[str, Any] = {}
    cwd: str | None = None
    trusted: bool = False
    subagent: bool = False
    host: Text = ""
    saved: bool = True
    interactive: bool = False

    @property
    def folder(self) -> str:
        written = self.cwd or self.header.get("cwd")
        return (clean(written).replace("\0", "") if isinstance(written, str) else "") or "."


class Sync(Params):
    entries: list[Annotated[dict[str, Any], AfterValidator(_placed)]] = []
    leaf: str | None = None
    window: int | None = None
    moves: int = 0
    model: Text = ""


class Compact(Params):
    reason: Literal["host", "threshold", "agent"]
    first_kept: str | None = None
    focus: Text = ""
    tentative: bool = False


class SummarizeBranch(Params):
    left: str
    shared: str | None = None


class Tool(Params):
    name: str
    arguments: dict[str, Any] = {}


class Prompt(Params):
    text: Text = ""
    wants_section: bool = False


class Command(Params):
    name: str
    text: Text = ""
    models: list[str] = []


class Shutdown(Params):
    reason: str = "quit"
    seconds: float | None = None
