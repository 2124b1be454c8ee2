"""Another host's entry in Pi's layout, so that one exam serves every host."""

from typing import Any

from contemplator import Entry


def as_pi(entry: Entry) -> dict[str, Any]:
    message: dict[str, Any] = {"role": entry.role, "content": [{"type": "text", "text": entry.text}]}
    if entry.role == "assistant":
        message["content"].append({"type": "thinking", "thinking": entry.thinking})
        message["content"] += [{"type": "toolCall", **call.model_dump()} for call in entry.calls]
    elif entry.role == "tool":
        message |= {
            "role": "toolResult",
            "toolName": entry.tool,
            "toolCallId": entry.call_id,
            "isError": entry.is_error,
        }
    elif entry.role == "shell":
        command, _, output = entry.text.partition("\n")
        message = {"role": "bashExecution", "command": command, "output": output}
    elif entry.role == "context":
        message |= {"role": "custom", "customType": "host"}
    return {
        "type": "message",
        "id": entry.id,
        "timestamp": entry.time and entry.time.isoformat(),
        "message": message,
    }
