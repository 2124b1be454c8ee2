"""A process that embeds texts for a client: one JSON request a line in, one answer a line out."""

import json
import os
import sys
from functools import cache
from typing import Any

from platformdirs import user_cache_path

LOCAL_PREFIX = "local:"
TIMEOUT_SECONDS = 60


@cache
def _local(name: str) -> Any:
    """One of fastembed's models, or a Hugging Face repository with onnx/model.onnx and mean pooling."""
    try:
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType
    except ImportError:
        raise RuntimeError("a local model needs the extra `local-embeddings`") from None
    if name.lower() not in (model["model"].lower() for model in TextEmbedding.list_supported_models()):
        # The dimension is only a description: the vectors are whatever the model gives.
        TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), dim=0)
    return TextEmbedding(name, cache_dir=str(user_cache_path("contemplator") / "models"))


def embed(request: dict[str, Any]) -> list[list[float]]:
    model, texts, base = request["embedding_model"], request["texts"], request["embedding_api_base"]
    if model.startswith(LOCAL_PREFIX):
        return [vector.tolist() for vector in _local(model.removeprefix(LOCAL_PREFIX)).embed(texts)]
    from contemplator_workers.models.lite import litellm, within

    key = request["embedding_api_key"] or ("none" if base else None)
    call = litellm.aembedding(
        model=model, input=texts, api_base=base, api_key=key, max_retries=0, timeout=TIMEOUT_SECONDS
    )
    return [
        row["embedding"] for row in sorted(within(TIMEOUT_SECONDS, call).data, key=lambda row: row["index"])
    ]


def main() -> None:
    output = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # libraries print
    for line in sys.stdin:
        request = json.loads(line)
        try:
            answer: dict[str, Any] = {"vectors": embed(request)}
        except Exception as error:  # the libraries' errors share no base class
            answer = {
                "error": str(error).replace(request["embedding_api_key"] or "\0", "[redacted]") or repr(error)
            }
        print(json.dumps(answer), file=output, flush=True)


if __name__ == "__main__":
    main()
