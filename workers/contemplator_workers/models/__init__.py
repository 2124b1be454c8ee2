"""The ways to reach a model."""

from contemplator.backend import Backend
from contemplator.settings import Model as ModelName
from contemplator_workers.models.model import Model


def open_model(name: ModelName, backend: Backend) -> Model:
    from contemplator_workers.models.direct import DirectModel  # litellm takes seconds to import

    return DirectModel(str(name), backend.settings)
