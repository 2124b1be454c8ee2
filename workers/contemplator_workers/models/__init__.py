"""The ways to reach a model."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from contemplator.core.settings import HostModel, SessionSettings
from contemplator.core.settings import Model as ModelName
from contemplator.storage.backend import Backend
from contemplator_events.redis.relay import HostGone, Relay
from contemplator_events.types.records import Role
from contemplator_workers.models.agent_use import AgentUse
from contemplator_workers.models.model import Model
from contemplator_workers.models.relayed import RelayedModel


def open_models(
    names: Sequence[ModelName], backend: Backend, settings: SessionSettings, stream: str, role: Role
) -> Iterator[Model]:
    """Those that can be reached now."""
    relay = Relay(backend.store)
    for name in names:
        if isinstance(name, HostModel):
            with suppress(HostGone):
                yield RelayedModel(name, settings, relay, stream, role)
        else:
            from contemplator_workers.models.direct import DirectModel  # litellm takes seconds to import

            yield DirectModel(name, backend.settings, settings, AgentUse(relay, stream))
