"""The server: it finds a request's format by its path, holds it to the rules, and runs its model's script."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.model_server import anthropic, bedrock, chat, gemini, ollama, responses, rules
from tests.support.model_server.exchange import Answer, Request, Service, error, numbers, refusal, whole

FORMAT_BY_ENDING = {
    "/messages": anthropic,
    "/responses": responses,
    ":generateContent": gemini,
    ":streamGenerateContent": gemini,
    "/converse": bedrock,
    "/converse-stream": bedrock,
    "/api/chat": ollama,
}


class ModelServer:
    """`scripts` maps a model's name to a function from a Request to a Reply."""

    def __init__(self):
        self.scripts, self.services, self.requests = {}, {}, []
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self._http.request_queue_size = 256
        self._http.server_bind()
        self._http.server_activate()
        self._http.owner = self
        self.root = f"http://127.0.0.1:{self._http.server_port}"
        self.url = f"{self.root}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.05,), daemon=True).start()

    def add(self, script, name=None, service=None):
        name = name or f"scripted-{next(numbers)}"
        self.scripts[name] = script
        self.services[name] = service or Service()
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
        path, owner = self.path.partition("?")[0], self.server.owner
        if path.endswith("/api/show"):  # litellm asks Ollama about a model
            return self._send(200, *whole({"capabilities": ["completion", "tools"], "template": "tools"}))
        wire = next((wire for ending, wire in FORMAT_BY_ENDING.items() if path.endswith(ending)), chat)
        request = Request(self.path, body, self.headers, wire)
        service, script = owner.services.get(request.model, Service()), owner.scripts.get(request.model)
        if reply := _refused(request, service, wire):
            request.refused = reply.refusal or reply.text
        owner.requests.append(request)
        if not reply:
            reply = script(request) if script else error(404, f"The model `{request.model}` does not exist")
        if isinstance(reply, dict):
            return self._send(200, *whole(reply))
        if reply.refusal or reply.status != 200:
            status, text = _worded(request, service, wire, reply)
            problem, headers = wire.problem(status, text, reply.refusal)
            return self._send(status, *whole(problem), headers | reply.headers)
        windows = (service.window, ollama.window(request) if wire is ollama else 0)
        read = min([request.size // 4, *filter(None, windows)])
        written = (len(reply.text) + len(json.dumps(reply.calls))) // 4
        answer = Answer(
            reply, reply.input_tokens or read, written, request.signature() if service.thinks else ""
        )
        return self._send(200, *wire.write(request, answer))

    def _send(self, status, content_type, data, headers=None):
        self.send_response(status)
        for name, value in {
            "content-type": content_type,
            "content-length": len(data),
            **(headers or {}),
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)


def _refused(request, service, wire):
    if request.role != "agent" and (fault := next(rules.faults(request, service), None)):
        return error(400, fault)
    if request.tools and not service.tools:
        return refusal("tools")
    if 0 < service.max_output < request.max_output:
        return refusal("output")
    needed = request.size // 4 + (request.max_output if wire is chat else 0)
    if 0 < service.window < needed and not service.truncates and wire is not ollama:
        return refusal("overflow")
    return None


def _worded(request, service, wire, reply):
    if not reply.refusal:
        return reply.status, reply.text
    status, text = wire.REFUSALS[reply.refusal]
    limits = {"window": service.window, "limit": service.max_output, "above": service.max_output + 1}
    return status, text.format(
        model=request.model, tokens=request.size // 4, asked=request.max_output, **limits
    )
