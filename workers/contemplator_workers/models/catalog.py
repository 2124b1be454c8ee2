"""What litellm's own table says of a model. Its look-up functions would ask some providers over the network."""

import re
from functools import lru_cache
from typing import Any

from contemplator_events.types.records import Usage
from contemplator_workers.models.lite import litellm

_ROUTE = re.compile(r"/(?:converse|invoke|responses)/")
_TIER = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


@lru_cache(maxsize=256)
def provider_of(name: str) -> str:
    """Empty for a name that litellm does not know."""
    try:
        return str(litellm.get_llm_provider(name)[1])
    except Exception:
        return ""


def facts_of(name: str) -> dict[str, Any]:
    """A model that is reached through OpenRouter has the facts of its maker's own, unless it is listed."""
    plain = _ROUTE.sub("/", name)
    bare = plain.partition("/")[2]
    names = [name, plain, bare]
    if name.startswith("openrouter/"):
        own = bare.partition("/")[2]
        names += [own, own.replace(".", "-"), f"gemini/{own}"]
    return dict(next(filter(None, map(litellm.model_cost.get, names)), {}))


def price(facts: dict[str, Any], usage: Usage, cache_writes: int = 0) -> float | None:
    """The cost in dollars, if it is known. `cache_writes` are tokens of the input."""
    if facts.get("input_cost_per_token") is None:
        return None
    tiers = [(int(tier[2]), tier[1]) for tier in map(_TIER.fullmatch, facts) if tier]
    suffix = max((tier for tier in tiers if usage.input > tier[0] * 1000), default=(0, ""))[1]

    def rate(name: str, otherwise: float = 0) -> float:
        return float(facts.get(name + suffix) or facts.get(name) or otherwise)

    plain = rate("input_cost_per_token")
    cost = max(usage.input - usage.cached - cache_writes, 0) * plain
    cost += usage.cached * rate("cache_read_input_token_cost", plain)
    cost += cache_writes * rate("cache_creation_input_token_cost", plain)
    return round(cost + usage.output * rate("output_cost_per_token"), 9)


def effort_for(facts: dict[str, Any], wanted: str | None) -> str | None:
    """The wanted reasoning effort, or the lowest above it that the model has."""
    if wanted == "none" and (
        facts.get("thinking_always_on") or facts.get("supports_none_reasoning_effort") is False
    ):
        wanted = "minimal"
    if wanted == "minimal" and facts and not facts.get("supports_minimal_reasoning_effort"):
        return "low"
    return wanted


def thinks_unasked(name: str, facts: dict[str, Any]) -> bool:
    if "claude" in name:
        return bool(facts.get("thinking_always_on") or facts.get("thinking_on_by_default"))
    return bool(facts.get("supports_reasoning"))
