"""A loopback model server that speaks the OpenAI and Anthropic wire formats and answers from scripts."""

import itertools
import json
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ROLE_BY_TOOL = {
    "record_observations": "observer",
    "summarize": "summarizer",
    "no_intervention": "contemplator",
    "review_concluded_no_proposal": "reviewer",
    "record_notes": "dreamer",
    "record_scenes": "dreamer",
}
_numbers = itertools.count(1)


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)  # (name, arguments)
    status: int = 200
    headers: dict = field(default_factory=dict)
    cut_off: bool = False
    input_tokens: int | None = None


def call(name, /, **arguments):
    return Reply(calls=[(name, arguments)])


def error(status, text="scripted error", **headers):
    return Reply(
        text, status=status, headers={name.replace("_", "-"): str(value) for name, value in headers.items()}
    )


def _flat(content):
    if isinstance(content, list):
        return "\n".join(_flat(block.get("text") or block.get("content") or "") for block in content)
    return content or ""


class Request:
    def __init__(self, path, body, headers):
        self.path, self.body, self.headers, self.time = path, body, headers, time.monotonic()
        self.model = body["model"]
        self.messages = body.get("messages", [])
        self.tools = [tool.get("function", tool)["name"] for tool in body.get("tools", [])]
        self.role = next((ROLE_BY_TOOL[name] for name in self.tools if name in ROLE_BY_TOOL), "agent")
        self.texts = [_flat(message.get("content")) for message in self.messages]
        self.last = self.texts[-1] if self.texts else ""
        self.text = "\n".join([_flat(body.get("system")), *self.texts])

    @property
    def sources(self):
        """The observer's entries: id, speaker and text."""
        return re.findall(r"^\[(\S+)\] (user|assistant|tool|shell|context)[^:\n]*: ?(.*)$", self.last, re.M)

    @property
    def memories(self):
        """Every memory line of the request, by id."""
        return dict(re.findall(r"^\[([0-9a-f]{12})\] (.*)$", "\n".join(self.texts[1:] or self.texts), re.M))

    @property
    def size(self):
        """Characters of everything that the model reads."""
        calls = [json.dumps(message["tool_calls"]) for message in self.messages if "tool_calls" in message]
        return len(self.text) + len(json.dumps(self.body.get("tools", []))) + sum(map(len, calls))


class ModelServer:
    """`scripts` maps a model's name to a function from a Request to a Reply."""

    def __init__(self):
        self.scripts, self.requests = {}, []
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self._http.request_queue_size = 256
        self._http.server_bind()
        self._http.server_activate()
        self._http.owner = self
        self.root = f"http://127.0.0.1:{self._http.server_port}"
        self.url = f"{self.root}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.05,), daemon=True).start()

    def add(self, script, name=None):
        name = name or f"scripted-{next(_numbers)}"
        self.scripts[name] = script
        return Model(self, name)

    def close(self):
        self._http.shutdown()
        self._http.server_close()


@dataclass
class Model:
    server: ModelServer
    id: str

    @property
    def name(self):
        return f"openai/{self.id}"

    def requests(self, role=None):
        return [r for r in list(self.server.requests) if r.model == self.id and role in (None, r.role)]

    def use(self, script):
        self.server.scripts[self.id] = script


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):  # a client that gave up, or was killed
            super().handle()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        request, owner = Request(self.path, body, self.headers), self.server.owner
        owner.requests.append(request)
        script = owner.scripts.get(request.model)
        reply = script(request) if script else error(404, f"The model `{request.model}` does not exist")
        if isinstance(reply, dict):
            return self._send(200, json.dumps(reply))
        if reply.status != 200:
            problem = {"type": "error", "error": {"type": "error", "message": reply.text}}
            return self._send(reply.status, json.dumps(problem), reply.headers)
        usage = (
            reply.input_tokens or request.size // 4,
            (len(reply.text) + len(json.dumps(reply.calls))) // 4,
        )
        if self.path.endswith("/messages"):
            return self._send(200, json.dumps(_anthropic(request, reply, usage)))
        answer = _openai(request, reply, usage)
        if not body.get("stream"):
            return self._send(200, json.dumps(answer))
        answer["choices"][0]["delta"] = answer["choices"][0].pop("message")
        stream = f"data: {json.dumps(answer | {'object': 'chat.completion.chunk'})}\n\ndata: [DONE]\n\n"
        return self._send(200, stream, {"content-type": "text/event-stream"})

    def _send(self, status, text, headers=None):
        data = text.encode()
        self.send_response(status)
        for name, value in {
            "content-type": "application/json",
            "content-length": len(data),
            **(headers or {}),
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)


def _openai(request, reply, usage):
    message = {"role": "assistant", "content": reply.text or None}
    if reply.calls:
        message["tool_calls"] = [
            {
                "index": index,
                "id": f"call_{next(_numbers)}",
                "type": "function",
                "function": {
                    "name": name,
                    "arguments": given if isinstance(given, str) else json.dumps(given),
                },
            }
            for index, (name, given) in enumerate(reply.calls)
        ]
    finish = "length" if reply.cut_off else "tool_calls" if reply.calls else "stop"
    return {
        "id": f"chatcmpl-{next(_numbers)}",
        "object": "chat.completion",
        "created": 0,
        "model": request.model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)},
    }


def _anthropic(request, reply, usage):
    content = [{"type": "text", "text": reply.text}] if reply.text else []
    content += [
        {"type": "tool_use", "id": f"toolu_{next(_numbers)}", "name": name, "input": given}
        for name, given in reply.calls
    ]
    return {
        "id": f"msg_{next(_numbers)}",
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "content": content,
        "stop_reason": "max_tokens" if reply.cut_off else "tool_use" if reply.calls else "end_turn",
        "usage": {"input_tokens": usage[0], "output_tokens": usage[1]},
    }
