"""One worker process, or the supervisor of several. `contemplator worker` checks its arguments."""

import argparse
import logging
import os
import signal
import sys
import threading

from contemplator import config
from contemplator.core.settings import ROLES
from contemplator.storage.backend import Backend
from contemplator_events.errors import Error
from contemplator_workers.service import logs
from contemplator_workers.service.service import Service
from contemplator_workers.service.supervisor import Supervisor, follow_supervisor

logger = logging.getLogger("contemplator.worker")

EMBEDDED_THREADS = 8  # `contemplator worker` always passes --threads, with a default of its own


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m contemplator_workers")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--threads", type=int, default=EMBEDDED_THREADS)
    parser.add_argument("--roles", nargs="+", choices=ROLES, default=ROLES)
    parser.add_argument("--grace", type=float, default=25)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int)
    parser.add_argument("--supervised", action="store_true", help="end when stdin closes")
    parser.add_argument("--queue", help="the embedded runtime's queue")
    parser.add_argument("--lock", type=int, help="the descriptor of that queue's lock")
    return parser.parse_args()


def main() -> None:
    arguments = parse()
    warnings: list[str] = []
    settings = config.load(warnings.append)
    logs.configure(settings)
    for warning in warnings:
        logger.warning("%s", warning)

    stopping, hurry = threading.Event(), threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: (hurry if stopping.is_set() else stopping).set())
    if arguments.queue:
        from contemplator_workers.service.embedded import serve  # needs Unix

        return serve(settings, arguments.queue, arguments.lock, arguments.threads, stopping)
    return operate(Backend.open(settings), arguments, stopping, hurry)


def operate(
    backend: Backend, arguments: argparse.Namespace, stopping: threading.Event, hurry: threading.Event
) -> None:
    """A first signal sets `stopping`, and a second sets `hurry`, which ends the grace."""
    supervisor = None
    if arguments.supervised:
        follow_supervisor(stopping)
    else:
        from contemplator_workers.service import monitor

        monitor.start(
            backend,
            arguments.host,
            arguments.port,
            lambda: supervisor.pids() if supervisor else [os.getpid()],
        )
        if backend.runtime:
            logger.warning(
                "CONTEMPLATOR_REDIS_URL is not set, so this serves only the embedded runtime's clients that "
                "have this shell's keys and settings; those start workers of their own too"
            )
    if arguments.processes > 1:
        own = [
            "--threads",
            str(arguments.threads),
            "--grace",
            str(arguments.grace),
            "--roles",
            *arguments.roles,
        ]
        supervisor = Supervisor(own, arguments.processes)
        return supervisor.run(stopping, hurry, arguments.grace)
    service = Service(backend, arguments.threads, arguments.roles)
    service.start()
    stopping.wait()
    return service.stop(arguments.grace, hurry)


if __name__ == "__main__":
    code = 0
    try:
        main()
    except Error as error:
        print(f"error: {error}", file=sys.stderr)
        code = 1
    sys.stderr.flush()
    os._exit(code)  # threads may still be blocked on a model, and their jobs have been handed back
