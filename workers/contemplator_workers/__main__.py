"""One worker process."""

import argparse
import logging
import os
import signal
import sys
import threading

from contemplator import config
from contemplator.backend import Backend
from contemplator_events.errors import Error
from contemplator_workers.service import Service

logger = logging.getLogger("contemplator.worker")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m contemplator_workers")
    parser.add_argument("--threads", type=int, default=4)
    parser.add_argument("--queue", help="the embedded runtime's queue")
    parser.add_argument("--lock", type=int, help="the descriptor of that queue's lock")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    settings = config.load(logger.warning)
    logger.setLevel(settings.log_level.upper())

    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    if arguments.queue:
        from contemplator_workers.embedded import serve  # needs Unix

        serve(settings, arguments.queue, arguments.lock, arguments.threads, stopping)
    else:
        service = Service(Backend.open(settings), arguments.threads)
        service.start()
        stopping.wait()
        service.stop(grace_seconds=25)
    return 0


if __name__ == "__main__":
    try:
        code = main()
    except Error as error:
        print(f"error: {error}", file=sys.stderr)
        code = 1
    sys.stderr.flush()
    os._exit(code)  # threads may still be blocked on a model, and their jobs have been handed back
