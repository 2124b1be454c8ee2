"""Ollama's own chat. It never refuses a long request: it reads `num_ctx` tokens of it."""

from tests.support.model_server.exchange import Turn, whole

KEEPS_MESSAGES = True
DEFAULT_WINDOW_TOKENS = 4096
REFUSALS = {
    "overflow": (400, "prompt too long; exceeded max context length by {tokens} tokens"),
    "rate": (429, "you've reached your hourly usage limit, please wait or upgrade to continue"),
    "billing": (402, "payment required"),
    "tools": (400, "registry.ollama.ai/library/{model} does not support tools"),
    "output": (400, "max_tokens must be less than or equal to {limit}"),
}


def read(path, body):
    """A result answers the next call in line, since calls need no id."""
    turns = [
        Turn(
            message["role"],
            message.get("content") or "",
            ["next" for _ in message.get("tool_calls") or []],
            "next" if message["role"] == "tool" else "",
            message.get("thinking", ""),
        )
        for message in body["messages"]
    ]
    tools = [tool["function"] for tool in body.get("tools") or []]
    return body["model"], turns, tools, body.get("options", {}).get("num_predict", 0)


def window(request):
    return request.body.get("options", {}).get("num_ctx", DEFAULT_WINDOW_TOKENS)


def problem(status, text, kind):
    return {"error": text}, {}


def write(request, answer):
    reply = answer.reply
    message = {"role": "assistant", "content": reply.text}
    if answer.signature:
        message["thinking"] = answer.signature
    if reply.calls:
        message["tool_calls"] = [
            {"function": {"name": name, "arguments": given}} for name, given in reply.calls
        ]
    end = {"done": True, "done_reason": "length" if reply.cut_off else "stop"}
    counts = {"prompt_eval_count": answer.input, "eval_count": answer.output}
    return whole(
        {"model": request.model, "created_at": "2026-01-05T09:00:00Z", "message": message} | end | counts
    )
