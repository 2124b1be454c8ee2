"""Gemini's generateContent."""

import re

from tests.support.model_server.exchange import DELAY_SECONDS, Turn, events, flat, whole

KEEPS_MESSAGES = False
REFUSALS = {
    "overflow": (
        400,
        "The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window}).",
    ),
    "rate": (429, "You exceeded your current quota, please check your plan and billing details."),
    "billing": (403, "This API method requires billing to be enabled."),
    "tools": (400, "Function calling is not enabled for models/{model}"),
    "output": (
        400,
        "Unable to submit request because it has a maxOutputTokens value of {asked} but the supported range is "
        "from 1 (inclusive) to {above} (exclusive).",
    ),
}


def _camel(fields):
    """The service takes either spelling of a field."""
    return {re.sub(r"_(.)", lambda found: found[1].upper(), name): value for name, value in fields.items()}


def read(path, body):
    body = _camel(body)
    turns = [Turn("system", flat(body["systemInstruction"]["parts"]))] if "systemInstruction" in body else []
    for content in body["contents"]:
        parts = list(map(_camel, content["parts"]))
        if content.get("role") == "model":
            calls = [part for part in parts if "functionCall" in part]
            signature = calls[0].get("thoughtSignature", "") if calls else ""
            turns.append(
                Turn("assistant", flat(parts), [p["functionCall"]["name"] for p in calls], "", signature)
            )
            continue
        for part in parts:
            if result := part.get("functionResponse"):
                turns.append(
                    Turn("tool", "".join(map(str, result["response"].values())), answers=result["name"])
                )
            else:
                turns.append(Turn("user", part.get("text", "")))
    tools = [tool for group in body.get("tools", []) for tool in _camel(group)["functionDeclarations"]]
    max_output = _camel(body.get("generationConfig", {})).get("maxOutputTokens", 0)
    return re.search(r"models/([^:]+):", path)[1], turns, tools, max_output


def problem(status, text, kind):
    name = {429: "RESOURCE_EXHAUSTED", 400: "INVALID_ARGUMENT", 403: "PERMISSION_DENIED"}.get(
        status, "UNKNOWN"
    )
    delay = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{DELAY_SECONDS}s"}
    details = [delay] if kind == "rate" else []
    return {"error": {"code": status, "message": text, "status": name, "details": details}}, {}


def write(request, answer):
    reply = answer.reply
    calls = [{"functionCall": {"name": name, "args": given}} for name, given in reply.calls]
    if calls and answer.signature:
        calls[0]["thoughtSignature"] = answer.signature
    parts = [{"text": reply.text}, *calls] if reply.text or not calls else calls
    finish = "MAX_TOKENS" if reply.cut_off else "STOP"
    usage = {"promptTokenCount": answer.input, "candidatesTokenCount": answer.output}
    response = {
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": finish}],
        "usageMetadata": usage | {"totalTokenCount": answer.input + answer.output} | reply.usage,
        "modelVersion": request.model,
    }
    return events(response) if "streamGenerateContent" in request.path else whole(response)
