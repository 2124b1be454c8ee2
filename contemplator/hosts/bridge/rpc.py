"""JSON-RPC 2.0 in both directions, one message a line."""

import json
import logging
import queue
import threading
from collections.abc import Callable, Mapping
from itertools import count
from typing import Any, BinaryIO

from pydantic import ValidationError

from contemplator.engine.live import OutOfStep
from contemplator_events.errors import Error

logger = logging.getLogger("contemplator.bridge")

MAX_LINE_BYTES = 1 << 30
DRAIN_SECONDS = 20  # enough to start Redis on a busy machine
PARSE_ERROR, INVALID_REQUEST, NO_SUCH_METHOD, INVALID_PARAMS, INTERNAL_ERROR = (
    -32700,
    -32600,
    -32601,
    -32602,
    -32603,
)
FAILED, REINITIALIZE = 1, 2

Handler = Callable[..., Any]


class Peer:
    """Requests are handled one at a time, in order. Answers to our own requests are taken at once."""

    def __init__(self, output: BinaryIO) -> None:
        self._output = output
        self._writing = threading.Lock()
        self._numbers = count(1)
        self._waiting: dict[str, Callable[[dict[str, Any]], None]] = {}

    def serve(
        self, source: BinaryIO, handlers: Mapping[str, Handler], drain_seconds: float | None = DRAIN_SECONDS
    ) -> None:
        """Returns when the input has ended and the requests before its end have had `drain_seconds`."""
        requests: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()

        def work() -> None:
            while (request := requests.get()) is not None:
                self._handle(request, handlers)

        worker = threading.Thread(target=work, daemon=True)
        worker.start()
        while line := source.readline(MAX_LINE_BYTES):
            if line.strip():
                self._receive(line, requests.put)
        requests.put(None)
        worker.join(drain_seconds)

    def notify(self, method: str, params: dict[str, Any]) -> None:
        self._send({"method": method, "params": params})

    def request(
        self, method: str, params: dict[str, Any], answered: Callable[[dict[str, Any]], None]
    ) -> None:
        """`answered` gets the result, or `{"error": message}`."""
        request_id = f"b{next(self._numbers)}"
        self._waiting[request_id] = answered
        self._send({"id": request_id, "method": method, "params": params})

    def _receive(self, line: bytes, handle: Callable[[dict[str, Any]], None]) -> None:
        try:
            message = json.loads(line.decode(errors="replace"))
        except (ValueError, RecursionError):
            return self._fail(None, PARSE_ERROR, "the line is not JSON")
        if not isinstance(message, dict) or not isinstance(message.get("id"), str | int | None):
            return self._fail(
                None, INVALID_REQUEST, "a message is an object, and its id a string or a number"
            )
        if isinstance(message.get("method"), str):
            return handle(message)
        if "result" not in message and "error" not in message:
            return self._fail(message.get("id"), INVALID_REQUEST, "the message has no method")
        if answered := self._waiting.pop(str(message.get("id")), None):
            result, error = message.get("result"), message.get("error")
            failure = {"error": str(error.get("message") if isinstance(error, dict) else error)}
            answered(result if isinstance(result, dict) else failure)
        return None

    def _handle(self, request: dict[str, Any], handlers: Mapping[str, Handler]) -> None:
        request_id, method, params = request.get("id"), request["method"], request.get("params", {})
        logger.debug("request %r", method[:40])
        try:
            if method not in handlers:
                code, message = NO_SUCH_METHOD, f"there is no method {method[:60]!r}"
            else:
                result = handlers[method](params)
                if request_id is not None:
                    self._send({"id": request_id, "result": result})
                return
        except ValidationError as error:
            first = error.errors()[0]
            code, message = INVALID_PARAMS, f"{'.'.join(map(str, first['loc'])) or 'params'}: {first['msg']}"
        except Error as error:
            code, message = REINITIALIZE if isinstance(error, OutOfStep) else FAILED, str(error)
        except Exception as error:
            logger.exception("%s broke", method)
            code, message = INTERNAL_ERROR, f"a fault in contemplator: {type(error).__name__}: {error}"
        if request_id is not None:
            self._fail(request_id, code, message)

    def _fail(self, request_id: Any, code: int, message: str) -> None:
        self._send({"id": request_id, "error": {"code": code, "message": message}})

    def _send(self, message: dict[str, Any]) -> None:
        line = json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"
        with self._writing:
            try:
                self._output.write(line)
                self._output.flush()
            except OSError:
                logger.debug("the host is gone")  # and the input is about to end
