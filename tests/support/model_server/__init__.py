"""A loopback model server that answers from scripts, in the wire format that it is asked in.

It speaks Anthropic's, OpenAI's chat and Responses, Gemini's, Bedrock's and Ollama's formats, and refuses or
truncates a background request as those services are documented or reported to. None of them was called.
"""

from tests.support.model_server.exchange import ROLE_BY_TOOL, Reply, Request, Service, call, error, refusal
from tests.support.model_server.server import Model, ModelServer

__all__ = ["ROLE_BY_TOOL", "Model", "ModelServer", "Reply", "Request", "Service", "call", "error", "refusal"]
