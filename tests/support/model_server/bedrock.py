"""Bedrock's Converse."""

import json
import struct
import zlib
from urllib.parse import unquote

from tests.support.model_server.exchange import Turn, as_json, flat, numbers, whole

KEEPS_MESSAGES = False
REFUSALS = {
    "overflow": (400, "Input is too long for requested model."),
    "rate": (429, "Too many tokens, please wait before trying again."),
    "billing": (403, "Model access is denied due to INVALID_PAYMENT_INSTRUMENT: provide a valid one."),
    "tools": (400, "This model doesn't support tool use."),
    "output": (400, "The maximum tokens you requested exceeds the model limit of {limit}."),
}
EXCEPTIONS = {400: "Validation", 403: "AccessDenied", 404: "ResourceNotFound", 429: "Throttling"}


def read(path, body):
    turns = []
    for message in [{"role": "system", "content": body.get("system", [])}, *body["messages"]]:
        blocks = message["content"]
        if message["role"] == "assistant":
            calls = [block["toolUse"]["toolUseId"] for block in blocks if "toolUse" in block]
            signature = blocks[0].get("reasoningContent", {}).get("reasoningText", {}).get("signature", "")
            turns.append(Turn("assistant", flat(blocks), calls, signature=signature))
            continue
        for block in blocks:
            if "cachePoint" in block:
                turns[-1].cached = True
            elif result := block.get("toolResult"):
                turns.append(Turn("tool", flat(result["content"]), answers=result["toolUseId"]))
            else:
                turns.append(Turn(message["role"], block.get("text", "")))
    tools = [tool["toolSpec"] for tool in body.get("toolConfig", {}).get("tools", []) if "toolSpec" in tool]
    return unquote(path.split("/")[-2]), turns, tools, body.get("inferenceConfig", {}).get("maxTokens", 0)


def problem(status, text, kind):
    return {"message": text}, {"x-amzn-errortype": f"{EXCEPTIONS.get(status, 'InternalServer')}Exception"}


def write(request, answer):
    reply, thought = answer.reply, {"text": "Hmm.", "signature": answer.signature}
    content = [{"reasoningContent": {"reasoningText": thought}}] if answer.signature else []
    content += [{"text": reply.text}] if reply.text else []
    content += [
        {"toolUse": {"toolUseId": f"tooluse_{next(numbers)}", "name": name, "input": given}}
        for name, given in reply.calls
    ]
    stop = {"stopReason": "max_tokens" if reply.cut_off else "tool_use" if reply.calls else "end_turn"}
    usage = {"inputTokens": answer.input, "outputTokens": answer.output}
    usage |= {"totalTokens": answer.input + answer.output} | reply.usage
    metadata = {"usage": usage, "metrics": {"latencyMs": 1}}
    if not request.path.endswith("-stream"):
        return whole({"output": {"message": {"role": "assistant", "content": content}}} | stop | metadata)
    frames = [_frame("messageStart", {"role": "assistant"})]
    for index, block in enumerate(content):
        frames += (_frame(name, fields | {"contentBlockIndex": index}) for name, fields in _streamed(block))
    frames += [_frame("messageStop", stop), _frame("metadata", metadata)]
    return "application/vnd.amazon.eventstream", b"".join(frames)


def _streamed(block):
    if use := block.get("toolUse"):
        yield (
            "contentBlockStart",
            {"start": {"toolUse": {"toolUseId": use["toolUseId"], "name": use["name"]}}},
        )
        yield "contentBlockDelta", {"delta": {"toolUse": {"input": as_json(use["input"])}}}
    elif reasoning := block.get("reasoningContent"):
        for name, value in reasoning["reasoningText"].items():
            yield "contentBlockDelta", {"delta": {"reasoningContent": {name: value}}}
    else:
        yield "contentBlockDelta", {"delta": block}
    yield "contentBlockStop", {}


def _frame(name, payload):
    """One message of AWS's event stream: two lengths, headers of the type string, a payload, and two checksums."""
    named = {":event-type": name, ":message-type": "event", ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for key, value in named.items()
    )
    data = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(data), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + data
    return message + struct.pack(">I", zlib.crc32(message))
