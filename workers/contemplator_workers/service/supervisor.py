"""Keeps several worker processes running, and stops them together."""

import logging
import os
import subprocess
import sys
import threading
import time

logger = logging.getLogger("contemplator.worker")

RESTART_SECONDS = 1
EXIT_SECONDS = 5  # after the grace, to hand jobs back


class Supervisor:
    """Starts `count` worker processes, and replaces any that ends."""

    def __init__(self, arguments: list[str], count: int) -> None:
        self._command = [sys.executable, "-P", "-m", "contemplator_workers", "--supervised", *arguments]
        self._children = [self._start() for _ in range(count)]

    def pids(self) -> list[int]:
        return [child.pid for child in self._children]

    def run(self, stopping: threading.Event, hurry: threading.Event, grace_seconds: float) -> None:
        while not stopping.wait(RESTART_SECONDS):
            for index, child in enumerate(self._children):
                if child.poll() is not None:
                    logger.error(
                        "process %d ended with status %d: starting another", child.pid, child.returncode
                    )
                    self._children[index] = self._start()
        self._signal()
        deadline = time.monotonic() + grace_seconds + EXIT_SECONDS
        while any(child.poll() is None for child in self._children) and time.monotonic() < deadline:
            if hurry.is_set():
                hurry.clear()
                self._signal()
            time.sleep(0.05)
        for child in self._children:
            child.kill()

    def _signal(self) -> None:
        for child in self._children:
            child.terminate()

    def _start(self) -> "subprocess.Popen[bytes]":
        # In a session of its own, or it would get a terminal's Ctrl-C twice: once directly and once from here.
        return subprocess.Popen(self._command, stdin=subprocess.PIPE, start_new_session=True)


def follow_supervisor(stopping: threading.Event) -> None:
    """A child's stdin closes when its supervisor ends, however that happens."""

    def wait() -> None:
        os.read(sys.stdin.fileno(), 1)
        stopping.set()

    threading.Thread(target=wait, daemon=True).start()
