"""The settings, as one typed model. `contemplator.config` reads them from their sources."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from contemplator.core.baseline import BASELINE
from contemplator_events.errors import UnreadableEvent
from contemplator_events.types.records import CallKind, Role

DEFAULT_CAP_TOKENS = 30_000
MIN_CAP_TOKENS = 500
DEFAULT_POOL_TOKENS = 40_000
SESSION_ROLES: tuple[Role, ...] = ("observer", "summarizer", "contemplator", "reviewer")
ROLES: tuple[Role, ...] = (*SESSION_ROLES, "dreamer")


def _thousands(value: Any) -> Any:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([km])", value.strip().lower()) if isinstance(value, str) else None
    return round(float(match[1]) * {"k": 1e3, "m": 1e6}[match[2]]) if match else value


def _commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


Count = Annotated[int, BeforeValidator(_thousands), Field(ge=0)]
Positive = Annotated[int, BeforeValidator(_thousands), Field(gt=0)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class HostModel(BaseModel):
    """A model of the attached host, reached through the relay. Empty names mean its current model."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    provider: str = ""
    id: str = ""
    thinking: str = ""

    def __str__(self) -> str:
        return f"pi:{self.provider}/{self.id}" if self.id else "pi"


def _host_model(value: Any) -> Any:
    """`pi`, `pi:PROVIDER/ID` and `pi:PROVIDER/ID:THINKING` name a model of the host."""
    pattern = r"pi(?::([^/]+)/(.+?)(?::(off|minimal|low|medium|high|xhigh|max))?)?"
    match = re.fullmatch(pattern, value) if isinstance(value, str) else None
    return dict(zip(HostModel.model_fields, match.groups(""), strict=True)) if match else value


Model = Annotated[str | HostModel, BeforeValidator(_host_model)]


class Reminder(BaseModel):
    """A text for the agent. "session:start" makes it durable, and the other moments transient."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    id: str
    on: Literal["turn:start", "call:every", "tool:error", "session:start"]
    content: str
    label: str = ""
    lifetime: Literal["transient", "durable"] | None = None

    @model_validator(mode="after")
    def _lifetime_fits(self) -> Self:
        if self.lifetime and (self.lifetime == "durable") != (self.on == "session:start"):
            raise ValueError(f"a {self.lifetime} reminder cannot be on {self.on}")
        return self


class SessionSettings(BaseModel):
    """What a client chooses for its sessions. These values are stored in the log."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    model: Model | None = None
    observer_model: Model | None = None
    summarizer_model: Model | None = None
    contemplator_model: Model | None = None
    reviewer_model: Model | None = None
    dreamer_model: Model | None = None
    fallback_models: Annotated[tuple[Model, ...], BeforeValidator(_commas)] = ()
    model_window: Annotated[Positive, Field(ge=4000)] | None = None
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high"] | None = None
    yield_to_agent: Literal["auto", "always", "never"] = "auto"

    enabled: bool = True
    store_unsaved_sessions: bool = True
    capture_unsaved_sessions: bool = False
    passive: bool = False
    summarizer_enabled: bool = True
    contemplator_enabled: bool = True
    reviewer_enabled: bool = True
    agent_max_turns: Positive = 16
    session_token_budget: Positive | None = None
    session_usd_budget: Annotated[float, Field(ge=1e-6, allow_inf_nan=False)] | None = None

    observe_after_tokens: Positive = 10_000
    observer_chunk_max_tokens: Positive | None = None
    memory_max_tokens: Annotated[Positive, Field(ge=MIN_CAP_TOKENS)] | None = None
    new_memory_pool_max_tokens: Count | None = None
    old_memory_pool_target_tokens: Count | None = None
    summarizer_retrigger_tokens: Positive = 2000
    summarizer_sampling_threshold_tokens: Positive = 60_000

    contemplator_min_turns: Count = 0
    contemplator_min_new_observations: Positive = 1
    contemplator_min_new_summaries: Positive | None = None
    wake_on_cues: bool = True
    finish_look: bool = True
    finish_turn: bool = False
    finish_wait_seconds: Annotated[float, Field(ge=0, le=3600)] = 120
    probe_cooldown_turns: Count = 10
    reviewer_output_budget_tokens: Positive = 64_000

    auto_compact: bool = True
    observer_mode: Literal["buffered", "blocking"] = "buffered"
    compact_after_tokens: Positive = 81_000
    compact_after_tokens_mode: Literal["calibrated", "ratio"] = "calibrated"
    compact_after_tokens_ratio: Annotated[float, Field(gt=0, lt=1)] = 0.68
    retain_tokens: Count | None = None
    compaction_observer_enabled: bool = True
    quit_seconds: Annotated[float, Field(ge=0, le=300)] = 8
    show_contemplator_messages: bool = True
    show_worker_notifications: bool = True
    debug_log: bool = False

    project_memory: bool = True
    project_capture: bool = True
    project_recall: bool = True
    global_memory: bool = True
    handoff: bool = True
    dreamer_enabled: bool = True
    note_mode: Literal["code", "chat"] = "code"
    dream_every_turns: Positive = 5
    dream_idle_seconds: Seconds = 600
    dream_interval_hours: Seconds = 3
    dream_max_sessions: Positive = 5
    recall_max_notes: Count = 5
    recall_threshold: Annotated[float, Field(gt=0, le=1)] = 0.3
    reminders: tuple[Reminder, ...] = ()
    reminder_budget_tokens: Count = 1000

    tool_kinds: dict[str, CallKind] = {}

    # The host fills these in.
    tool_names: dict[str, str] = {}
    agent_window: Positive | None = None
    relay: bool = False

    @classmethod
    def of_stored(cls, values: dict[str, Any]) -> "SessionSettings":
        """The settings that a log's values stand for. One that a later release has added is passed over."""
        try:
            return SessionSettings.model_validate(
                {name: values.get(name, BASELINE[name]) for name in BASELINE}
            )
        except ValidationError as error:
            raise UnreadableEvent(f"the stored setting {error.errors()[0]['loc'][0]} is damaged") from None

    def to_stored(self, names: Iterable[str] = BASELINE) -> dict[str, Any]:
        """What a log stores of the named settings."""
        values = self.model_dump(mode="json", include=set(names))
        return {name: value for name, value in values.items() if value != BASELINE[name]}

    def tool_name(self, ours: str) -> str:
        """What the host calls one of our tools."""
        return self.tool_names.get(ours, ours)

    def is_on(self, role: Role) -> bool:
        if role == "dreamer" and not self.project_memory:
            return False
        return not self.passive and getattr(self, f"{role}_enabled", True)

    def models(self, role: Role) -> tuple[Model, ...]:
        """The role's model and then its fallbacks. With none, the role does not run."""
        chosen = getattr(self, f"{role}_model") or self.model or HostModel()
        if chosen == "none" or not self.is_on(role):
            return ()
        if isinstance(chosen, HostModel) and not self.relay:
            return ()
        usable = (model for model in self.fallback_models if self.relay or isinstance(model, str))
        return tuple(dict.fromkeys((chosen, *usable)))

    @property
    def uses_models(self) -> bool:
        return any(self.models(role) for role in ROLES)

    @property
    def cap(self) -> int:
        """The most tokens that a render may take."""
        share = max(self.agent_window // 4, MIN_CAP_TOKENS) if self.agent_window else DEFAULT_CAP_TOKENS
        return self.memory_max_tokens or share

    @property
    def compaction_threshold(self) -> int:
        """The tokens of conversation in the context at which we compact unasked; 0 for never."""
        if self.passive or not self.auto_compact or self.observer_mode == "blocking":
            return 0
        if self.compact_after_tokens_mode == "ratio" and self.agent_window:
            return max(round(self.agent_window * self.compact_after_tokens_ratio), 1)
        return self.compact_after_tokens + (self.retain_tokens or 0)

    @property
    def new_pool(self) -> int:
        return self._pool(self.new_memory_pool_max_tokens, 0.15)

    @property
    def old_pool(self) -> int:
        return self._pool(self.old_memory_pool_target_tokens, 0.55)

    def _pool(self, chosen: int | None, share: float) -> int:
        # The rest of the cap is for the rules, the threads, the files, and growth until the next pass.
        return min(DEFAULT_POOL_TOKENS, round(self.cap * share)) if chosen is None else chosen


class Settings(SessionSettings):
    """Adds what belongs to this machine. These values never enter the log, nor come from a project."""

    home: Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())] = Field(
        default_factory=lambda: user_data_path("contemplator")
    )
    redis_url: str | None = Field(None, repr=False)
    key_prefix: Annotated[str, Field(pattern=r"^[\w.:-]+$")] = "contemplator"
    idle_seconds: Seconds = 60

    api_base: str | None = Field(None, repr=False)
    api_key: str | None = Field(None, repr=False)
    embedding_model: str | None = None
    embedding_api_base: str | None = Field(None, repr=False)
    embedding_api_key: str | None = Field(None, repr=False)
    daily_token_budget: Count = 10_000_000
    daily_usd_budget: Annotated[float, Field(ge=1e-6, allow_inf_nan=False)] | None = None
    request_timeout_seconds: Seconds = 180
    retry_base_seconds: Seconds = 1
    lease_seconds: Annotated[float, Field(ge=0.5, le=3600)] = 15
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["json", "text"] | None = None
    max_concurrent_calls: Count | dict[str, Count] = 0
    archive_dir: Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())] | None = None
    archive_after_days: Annotated[float, Field(ge=0, le=36_500)] = 30

    def for_workers(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude=set(SessionSettings.model_fields), exclude_none=True)
