"""OpenAI's Responses."""

from tests.support.model_server import chat
from tests.support.model_server.exchange import Turn, as_json, events, flat, numbers, whole

KEEPS_MESSAGES = False
REFUSALS = chat.REFUSALS | {
    "overflow": (400, "Your input exceeds the context window of this model."),
    "tools": (400, "Function calling is not supported with this model."),
}
problem = chat.problem


def read(path, body):
    turns = [Turn("system", body["instructions"])] if body.get("instructions") else []
    for item in body["input"]:
        kind, role = item.get("type", "message"), item.get("role", "assistant")
        if kind == "function_call_output":
            turns.append(Turn("tool", flat(item["output"]), answers=item["call_id"]))
        elif role != "assistant":
            turns.append(Turn(role.replace("developer", "system"), flat(item.get("content"))))
        else:
            if not turns or turns[-1].role != "assistant":
                turns.append(Turn("assistant"))
            if kind == "reasoning":
                turns[-1].signature = item.get("encrypted_content", "")
            elif kind == "function_call":
                turns[-1].calls.append(item["call_id"])
            else:
                turns[-1].text += flat(item.get("content"))
    tools = [tool for tool in body.get("tools", []) if "name" in tool]
    return body["model"], turns, tools, body.get("max_output_tokens", 0)


def write(request, answer):
    reply, output = answer.reply, []
    if answer.signature:
        summary = [{"type": "summary_text", "text": "Hmm."}]
        output.append(_item("reasoning", "rs", summary=summary, encrypted_content=answer.signature))
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        output.append(_item("message", "msg", role="assistant", content=content))
    for name, given in reply.calls:
        output.append(
            _item("function_call", "fc", call_id=f"call_{next(numbers)}", name=name, arguments=as_json(given))
        )
    usage = {"input_tokens": answer.input, "output_tokens": answer.output}
    response = {
        "id": f"resp_{next(numbers)}",
        "object": "response",
        "created_at": 0,
        "model": request.model,
        "status": "incomplete" if reply.cut_off else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if reply.cut_off else None,
        "output": output,
        "usage": usage | {"total_tokens": answer.input + answer.output} | reply.usage,
    }
    if not request.body.get("stream"):
        return whole(response)
    return events(
        {"type": "response.created", "response": response | {"status": "in_progress", "output": []}},
        *(
            {"type": f"response.output_item.{step}", "output_index": index, "item": item}
            for index, item in enumerate(output)
            for step in ("added", "done")
        ),
        {"type": f"response.{response['status']}", "response": response},
        named=True,
    )


def _item(kind, prefix, **fields):
    return {"type": kind, "id": f"{prefix}_{next(numbers)}", "status": "completed", **fields}
