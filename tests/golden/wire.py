"""A host that knows the bridge only by its wire protocol."""

import json
import subprocess
import sys
from contextlib import contextmanager
from itertools import count


class Host:
    """It keeps the bridge's notifications, and leaves the relay's requests unanswered."""

    def __init__(self, process):
        self.process, self.numbers, self.updates = process, count(1), []

    def send(self, method, params):
        """The whole answer, with its `result` or its `error`."""
        request = {"jsonrpc": "2.0", "id": next(self.numbers), "method": method, "params": params}
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        self.process.stdin.flush()
        for message in map(json.loads, self.process.stdout):
            if message.get("method") == "update":
                self.updates.append(message["params"])
            elif "method" not in message and message["id"] == request["id"]:
                return message
        raise AssertionError(f"the bridge ended without an answer to {method}")

    def ask(self, method, **params):
        answer = self.send(method, params)
        assert "result" in answer, answer
        return answer["result"]


@contextmanager
def bridge(**options):
    """A bridge in this process's environment. The options are those of `Popen`."""
    command = [sys.executable, "-m", "contemplator", "bridge"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as process:
        yield Host(process)
