"""Real Pi, driven over its RPC mode, with a scripted model."""

import json
import os
import shutil
import subprocess
import threading

from tests.support.processes import ROOT, until

PI = ROOT / "pi/node_modules/.bin/pi"
NODE_FOLDER = ROOT / ".tools/node/bin"
BUN_FOLDER = ROOT / ".tools/bun/bin"


def pi_environment(env):
    """The environment with a Node that Pi runs on, or None if `make test` has not set Pi up."""
    path = f"{NODE_FOLDER}{os.pathsep}{env['PATH']}"
    return (
        env | {"PATH": path, "PI_OFFLINE": "1"} if PI.exists() and shutil.which("node", path=path) else None
    )


def pi_on_bun():
    """The command that runs Pi on Bun, as its release binaries do, or None if there is no Bun."""
    bun = shutil.which("bun", path=f"{BUN_FOLDER}{os.pathsep}{os.environ['PATH']}")
    return bun and (bun, "--no-install", PI.resolve().parents[1] / "cli.js")


def configure(folder, url, models, settings=None, window=200_000):
    folder.mkdir(parents=True, exist_ok=True)
    rates = {"input": 1, "output": 2, "cacheRead": 0, "cacheWrite": 0}
    listed = [{"id": name, "contextWindow": window, "cost": rates} for name in models]
    provider = {"baseUrl": url, "api": "openai-completions", "apiKey": "x", "models": listed}
    (folder / "models.json").write_text(json.dumps({"providers": {"mock": provider}}))
    defaults = {"defaultProvider": "mock", "defaultModel": models[0], "retry": {"enabled": False}}
    (folder / "settings.json").write_text(json.dumps(defaults | (settings or {})))


class Pi:
    def __init__(self, cwd, env, *arguments, program=(PI,)):
        self.events, self._count = [], 0
        self.errors = cwd.parent / f"pi-{id(self)}.log"
        with self.errors.open("w") as errors:
            self.process = subprocess.Popen(
                [*program, "--mode", "rpc", *map(str, arguments)],
                cwd=cwd,
                env=env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
            )
        threading.Thread(
            target=lambda: self.events.extend(map(json.loads, self.process.stdout)), daemon=True
        ).start()

    def write(self, message):
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()

    def ask(self, type, check=True, **fields):
        self._count += 1
        start, id = len(self.events), str(self._count)
        self.write({"id": id, "type": type, **fields})
        response = self.expect(lambda event: event["type"] == "response" and event.get("id") == id, start)
        assert response["success"] or not check, response
        return response.get("data")

    def expect(self, matches, start=0, seconds=120):
        def found():
            assert self.process.poll() is None, self.errors.read_text()
            return next((event for event in self.events[start:] if matches(event)), None)

        return until(found, seconds)

    def prompt(self, text):
        start = len(self.events)
        self.ask("prompt", message=text)
        self.expect(lambda event: event["type"] == "agent_settled", start)

    def command(self, text):
        """Run a slash command, and return what it showed."""
        start = len(self.events)
        self.ask("prompt", message=text)
        return "\n".join(self.notices(start))

    def notices(self, start=0, level=None):
        shown = (event for event in self.events[start:] if event.get("method") == "notify")
        return [event["message"] for event in shown if level in (None, event.get("notifyType"))]

    def state(self):
        return self.ask("get_state")

    def entries(self):
        return self.ask("get_entries")["entries"]

    def quit(self):
        self.process.stdin.close()
        assert self.process.wait(60) == 0, self.errors.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()
