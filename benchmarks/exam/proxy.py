"""A loopback server that stands between our workers and their model, so that their requests are cached too."""

import json
import secrets
import threading
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

from benchmarks.exam.models import Json, Model, RequestFailed, input_tokens
from contemplator.core.text.tokens import count


class Proxy(ThreadingHTTPServer):
    """A worker repeats a request when it has refused the reply, so each repeat has a reply of its own."""

    def __init__(self, model: Model) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.key = secrets.token_hex(16)
        self._model = model
        self._answered: Counter[str] = Counter()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def alias(self) -> str:
        """The model's name for the workers. They find the model's own window under it."""
        from contemplator_workers.models.lite import litellm  # takes seconds

        name = self._model.name
        return f"litellm_proxy/{name if name in litellm.model_cost else name.split('/', 1)[-1]}"

    def answer(self, body: Json) -> Json:
        request = {name: value for name, value in body.items() if name != "model"}
        text = json.dumps(request, sort_keys=True)
        reply = self._model.cache.reply(
            self._cache_key(text, self._answered[text]), lambda: self._model.send(request, retries=0)
        )
        self._answered[text] += 1
        read, written = input_tokens(request), count(json.dumps(reply["message"]))
        return {
            "id": "exam",
            "object": "chat.completion",
            "created": 0,
            "model": body["model"],
            "choices": [{"index": 0, **reply}],
            "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
        }

    def forget_refused(self) -> None:
        """Drop the replies to every request that had to be repeated, so that the next run asks afresh."""
        for text, times in self._answered.items():
            if times > 1:
                for repeat in range(times):
                    self._model.cache.forget(self._cache_key(text, repeat))

    def _cache_key(self, request: str, repeat: int) -> Json:
        return {"model": self._model.name, "request": request, "repeat": repeat}


class _Handler(BaseHTTPRequestHandler):
    server: Proxy

    def log_message(self, *_: object) -> None:
        pass

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.headers.get("authorization") != f"Bearer {self.server.key}":
            return self._send(401, {"error": {"message": "this server is for the exam's own workers"}})
        try:
            return self._send(200, self.server.answer(json.loads(body)))
        except RequestFailed as failure:
            return self._send(failure.status, {"error": {"message": str(failure)}})

    def _send(self, status: int, body: Json) -> None:
        data = json.dumps(body).encode()
        with suppress(ConnectionError):  # the worker gave up waiting
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)
