"""OpenAI's chat completions, with reasoning as DeepSeek adds it."""

from tests.support.model_server.exchange import DELAY_SECONDS, Turn, as_json, events, flat, numbers, whole

KEEPS_MESSAGES = True
REFUSALS = {
    "overflow": (
        400,
        "This model's maximum context length is {window} tokens. However, you requested {tokens}.",
    ),
    "rate": (429, "Rate limit reached for {model} on tokens per min (TPM)."),
    "billing": (429, "You exceeded your current quota, please check your plan and billing details."),
    "tools": (404, "No endpoints found that support tool use."),
    "output": (
        400,
        "max_tokens is too large: {asked}. This model supports at most {limit} completion tokens.",
    ),
}


def read(path, body):
    turns = [
        Turn(
            message["role"].replace("developer", "system"),
            flat(message.get("content")),
            [call["id"] for call in message.get("tool_calls") or []],
            message.get("tool_call_id", ""),
            message.get("reasoning_content", ""),
            isinstance(message.get("content"), list)
            and any("cache_control" in b for b in message["content"]),
        )
        for message in body.get("messages", [])
    ]
    tools = [tool.get("function", tool) for tool in body.get("tools", [])]
    return body["model"], turns, tools, body.get("max_completion_tokens") or body.get("max_tokens", 0)


def problem(status, text, kind):
    name = "insufficient_quota" if kind == "billing" else "error"
    headers = {"retry-after-ms": DELAY_SECONDS * 1000} if kind == "rate" else {}
    return {"type": "error", "error": {"type": name, "message": text}}, headers


def write(request, answer):
    reply = answer.reply
    message = {"role": "assistant", "content": reply.text or None}
    if answer.signature:
        message["reasoning_content"] = answer.signature
    if reply.calls:
        message["tool_calls"] = [
            {
                "index": index,
                "id": f"call_{next(numbers)}",
                "type": "function",
                "function": {"name": name, "arguments": as_json(given)},
            }
            for index, (name, given) in enumerate(reply.calls)
        ]
    choice = {
        "index": 0,
        "finish_reason": "length" if reply.cut_off else "tool_calls" if reply.calls else "stop",
    }
    usage = {"prompt_tokens": answer.input, "completion_tokens": answer.output}
    usage |= {"total_tokens": answer.input + answer.output} | reply.usage
    head = {"id": f"chatcmpl-{next(numbers)}", "created": 0, "model": request.model, "usage": usage}
    if request.body.get("stream"):
        return events(
            head | {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}, "[DONE]"
        )
    return whole(head | {"object": "chat.completion", "choices": [choice | {"message": message}]})
