"""A whole agent loop with memory: 200 tool calls, through several compactions.

It needs no key, since `scripted_model` plays the model. For a real one, pass `main` something like
`functools.partial(litellm.completion, model="openai/gpt-5-mini")`.
"""

import json
import secrets

import contemplator

PAGES = 200
READ_PAGE = {
    "type": "function",
    "function": {
        "name": "read_page",
        "description": "Read one page of the report.",
        "parameters": {"type": "object", "properties": {"number": {"type": "integer"}}},
    },
}


def read_page(call):
    number = json.loads(call["function"]["arguments"])["number"]
    text = f"Page {number}. " + " ".join(f"Shop {shop} sold {shop * number} pens." for shop in range(20))
    return {"role": "tool", "tool_call_id": call["id"], "content": text}


def scripted_model(messages, tools):
    """Asks for the page after the last one that it can see."""
    pages = [message["content"] for message in messages if message["role"] == "tool"]
    number = int(pages[-1].split(".")[0].removeprefix("Page ")) + 1 if pages else 1
    function = {"name": "read_page", "arguments": json.dumps({"number": number})}
    asking = {"tool_calls": [{"id": f"call_{number}", "type": "function", "function": function}]}
    reply = asking if number <= PAGES else {"content": "I have read it all."}
    return {"choices": [{"message": {"role": "assistant", **reply}}]}


def main(client, model):
    with client.conversation(f"example-{secrets.token_hex(3)}") as conversation:
        conversation.append({"role": "user", "content": "Read the whole report. Never touch prod."})
        while True:
            response = model(messages=conversation.request(), tools=[READ_PAGE, *conversation.tools()])
            reply = response["choices"][0]["message"]
            conversation.append(reply)
            if not reply.get("tool_calls"):
                return conversation.id
            for call in reply["tool_calls"]:
                conversation.append(conversation.answer(call) or read_page(call))


if __name__ == "__main__":
    with contemplator.connect(compact_after_tokens=8000, memory_max_tokens=2000) as client:
        print(f"Done. To check its compactions: contemplator replay {main(client, scripted_model)}")
