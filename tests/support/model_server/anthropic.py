"""Anthropic's Messages."""

from tests.support.model_server.exchange import DELAY_SECONDS, Turn, as_json, events, flat, numbers, whole

KEEPS_MESSAGES = True
REFUSALS = {
    "overflow": (400, "prompt is too long: {tokens} tokens > {window} maximum"),
    "rate": (429, "This request would exceed the rate limit for your organization"),
    "billing": (400, "Your credit balance is too low to access the Anthropic API."),
    "tools": (400, "'{model}' does not support tool use."),
    "output": (400, "max_tokens: {asked} > {limit}, which is the maximum allowed number of output tokens"),
}


def _blocks(content):
    return content if isinstance(content, list) else [{"type": "text", "text": content}]


def read(path, body):
    turns = [
        Turn("system", b["text"], cached="cache_control" in b) for b in _blocks(body.get("system") or [])
    ]
    for message in body.get("messages", []):
        blocks = _blocks(message["content"])
        if message["role"] == "assistant":
            text = "".join(block.get("text", "") for block in blocks)
            calls = [block["id"] for block in blocks if block["type"] == "tool_use"]
            turns.append(
                Turn("assistant", text, calls, signature=blocks[0].get("signature", "") if blocks else "")
            )
            continue
        for block in blocks:
            answers = block.get("tool_use_id", "")
            role = "tool" if answers else message["role"]
            turns.append(Turn(role, flat([block]), answers=answers, cached="cache_control" in block))
    return body["model"], turns, body.get("tools", []), body.get("max_tokens", 0)


def problem(status, text, kind):
    name = {429: "rate_limit_error", 400: "invalid_request_error"}.get(status, "error")
    headers = {"retry-after": DELAY_SECONDS} if kind == "rate" else {}
    return {"type": "error", "error": {"type": name, "message": text}}, headers


def write(request, answer):
    reply = answer.reply
    content = (
        [{"type": "thinking", "thinking": "Hmm.", "signature": answer.signature}] if answer.signature else []
    )
    content += [{"type": "text", "text": reply.text}] if reply.text else []
    content += [
        {"type": "tool_use", "id": f"toolu_{next(numbers)}", "name": name, "input": given}
        for name, given in reply.calls
    ]
    stop = {"stop_reason": "max_tokens" if reply.cut_off else "tool_use" if reply.calls else "end_turn"}
    usage = {"input_tokens": answer.input, "output_tokens": answer.output} | reply.usage
    message = {"id": f"msg_{next(numbers)}", "type": "message", "role": "assistant", "model": request.model}
    if not request.body.get("stream"):
        return whole(message | stop | {"content": content, "usage": usage})
    return events(
        {"type": "message_start", "message": message | {"content": [], "usage": usage}},
        *(event | {"index": index} for index, block in enumerate(content) for event in _streamed(block)),
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
        named=True,
    )


def _streamed(block):
    if block["type"] == "tool_use":
        empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": as_json(block["input"])}]
    else:
        empty = {name: "" for name in block if name != "type"}
        deltas = [{"type": f"{name}_delta", name: block[name]} for name in empty]
    yield {"type": "content_block_start", "content_block": block | empty}
    yield from ({"type": "content_block_delta", "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop"}
