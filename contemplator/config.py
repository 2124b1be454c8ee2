"""Reads the settings from their sources, and names the source of a wrong one."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from platformdirs import user_config_path
from pydantic import ValidationError

from contemplator.core.settings import SessionSettings, Settings
from contemplator.core.text.decoding import decode
from contemplator_events.errors import BadInput

PI_KEY = "observational-memory"
PREFIX = "CONTEMPLATOR_"
OTHER_VARIABLES = {
    "PI_OBSERVATIONAL_MEMORY_PASSIVE": "passive",
    "PI_DREAM_INTERVAL_HOURS": "dream_interval_hours",
}
NOT_SETTINGS = {"CONTEMPLATOR_CONFIG"}


@dataclass(frozen=True)
class Problem:
    """A value that was left out. An unknown name is not `fatal`: it may belong to another release."""

    text: str
    fatal: bool


def pi_agent_folder() -> Path:
    return Path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser()


def config_file() -> Path:
    return Path(os.environ.get("CONTEMPLATOR_CONFIG") or user_config_path("contemplator") / "config.toml")


def setting_name(written: str) -> str:
    """`observeAfterTokens` and `observe-after-tokens` are both `observe_after_tokens`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", written).lower()


def load(warn: Callable[[str], None], **flags: Any) -> Settings:
    """The settings for a command or a program. A wrong value raises, and an unknown name warns."""
    settings, problems = read(flags={name: value for name, value in flags.items() if value is not None})
    for problem in problems:
        if problem.fatal:
            raise BadInput(problem.text)
    for problem in problems:
        warn(problem.text)
    return settings


def read(flags: Mapping[str, Any], pi: Mapping[str, Any] | None = None) -> tuple[Settings, list[Problem]]:
    """Every valid value, and the problems with the others. `pi` is Pi's settings, if Pi has read them."""
    problems: list[Problem] = []
    pi_file = pi_agent_folder() / "settings.json"
    if pi is None:
        pi = _parse(pi_file, json.loads, problems, fatal=False)
    values = check(_parse(config_file(), tomllib.loads, problems, fatal=True), str(config_file()), problems)
    values |= check(_of_other_tools(pi), "Pi's settings", problems, SessionSettings)
    values |= check(pi.get(PI_KEY, {}), f'"{PI_KEY}" in Pi\'s settings', problems, SessionSettings)
    for variable, name, value in _variables():
        values |= check({name: value}, variable, problems)
    values |= check(flags, "the arguments", problems)
    return Settings.model_validate(values), problems


def check(
    written: Any, source: str, problems: list[Problem], model: type[SessionSettings] = Settings
) -> dict[str, Any]:
    """The valid ones among the written values, under their own names."""
    if not isinstance(written, Mapping):
        problems.append(Problem(f"{source} must hold names and values", fatal=True))
        return {}
    valid = {}
    for spelling, value in written.items():
        name = setting_name(spelling)
        if name not in model.model_fields:
            problems.append(Problem(f"{source}: {_unknown(spelling, name)}", fatal=False))
            continue
        try:
            valid[name] = model.model_validate({name: value}).model_dump(mode="json", include={name})[name]
        except ValidationError as error:
            problems.append(
                Problem(f"{source}: {spelling} is wrong: {error.errors()[-1]['msg']}", fatal=True)
            )
    return valid


def _of_other_tools(pi: Mapping[str, Any]) -> dict[str, Any]:
    """A few settings of the tools that we replace stand outside our key."""
    memory = pi.get("memory")
    provider, model = pi.get("async_llm_provider"), pi.get("async_llm_model")
    found = {
        "dreamer_model": {"provider": provider, "id": model} if provider and model else None,
        "dream_interval_hours": pi.get("dream_interval_hours"),
        "project_memory": memory.get("enabled") if isinstance(memory, dict) else None,
    }
    return {name: value for name, value in found.items() if value is not None}


def _unknown(spelling: str, name: str) -> str:
    if name in Settings.model_fields:
        return f"{spelling} is read only from the environment or from {config_file()}"
    close = get_close_matches(name, Settings.model_fields, n=1)
    return f"there is no setting {spelling!r}" + (f"; did you mean {close[0]}?" if close else "")


def _variables() -> Iterator[tuple[str, str, Any]]:
    ours = {name: name.removeprefix(PREFIX).lower() for name in os.environ if name.startswith(PREFIX)}
    for variable, name in (OTHER_VARIABLES | ours).items():
        if (value := os.environ.get(variable)) and variable not in NOT_SETTINGS:
            yield variable, name, json_or_text(value)


def json_or_text(value: str) -> Any:
    """A list or an object is written as JSON; everything else is left for the model to convert."""
    try:
        return json.loads(value) if value.startswith(("{", "[")) else value
    except ValueError:
        return value


def _parse(path: Path, parse: Callable[[str], Any], problems: list[Problem], fatal: bool) -> dict[str, Any]:
    try:
        return dict(parse(decode(path.read_bytes())[0]))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, TypeError) as error:
        problems.append(Problem(f"cannot read {path}: {error}", fatal))
        return {}
