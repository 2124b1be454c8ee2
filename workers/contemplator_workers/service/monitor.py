"""The HTTP server for /health and /metrics."""

import json
import logging
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from contemplator.storage.backend import Backend
from contemplator_events.errors import BadInput, Error
from contemplator_workers.service.metrics import Fleet
from contemplator_workers.service.service import worker_name

logger = logging.getLogger("contemplator.worker")

DEFAULT_PORT = 9464


class Monitor(ThreadingHTTPServer):
    """Serves the health of the processes in `pids`, and the fleet's metrics."""

    def __init__(self, address: tuple[str, int], backend: Backend, pids: Callable[[], list[int]]) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        super().__init__(address, _Handler)
        self.registry = CollectorRegistry()
        self.registry.register(Fleet(backend))
        self._backend, self._pids = backend, pids

    def fault(self) -> str:
        """A worker is healthy while Redis answers, and has a recent heartbeat from each of its processes."""
        try:
            alive = self._backend.schedule.workers()
        except Error as error:
            return str(error)
        silent = [str(pid) for pid in self._pids() if worker_name(pid) not in alive]
        return f"no heartbeat from process {', '.join(silent)}" if silent else ""


class _Handler(BaseHTTPRequestHandler):
    server: Monitor
    timeout = 30

    def do_GET(self) -> None:
        match self.path.partition("?")[0]:
            case "/metrics":
                self._send(200, CONTENT_TYPE_LATEST, generate_latest(self.server.registry))
            case "/health" | "/healthz":
                fault = self.server.fault()
                body = {"status": "failing", "cause": fault} if fault else {"status": "ok"}
                self._send(503 if fault else 200, "application/json", json.dumps(body).encode() + b"\n")
            case _:
                self._send(404, "text/plain", b"Try /health or /metrics.\n")

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        logger.debug(format, *args)

    def _send(self, status: int, kind: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def start(backend: Backend, host: str, port: int | None, pids: Callable[[], list[int]]) -> None:
    """With no port given, a second worker on the same machine takes any free one."""
    for choice in (DEFAULT_PORT, 0) if port is None else (port,):
        try:
            monitor = Monitor((host, choice), backend, pids)
            break
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", error)
    else:
        raise BadInput(f"cannot serve health and metrics on {host}:{port or DEFAULT_PORT}: {cause}")
    threading.Thread(target=monitor.serve_forever, daemon=True).start()
    shown = f"[{host}]" if ":" in host else host
    logger.info("health and metrics are at http://%s:%d/health and /metrics", shown, monitor.server_port)
