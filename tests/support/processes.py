"""Real Redis servers, workers and commands, in an environment of their own."""

import os
import re
import secrets
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import redis

from contemplator.runtime.server import program

ROOT = Path(__file__).parents[2]
DATA = ROOT.parent / "shared" / "data"
FOREIGN = re.compile(
    r"^(CONTEMPLATOR|PI_|CLAUDE|CODEX|OPENAI|ANTHROPIC|AWS|AZURE|GOOGLE|GEMINI)|_API_KEY$|(?i:_proxy$)"
)


def environment(folder, **settings):
    """No key, setting or session of the person who runs the tests gets in."""
    own = {
        "CONTEMPLATOR_HOME": str(folder / "home"),
        "CONTEMPLATOR_CONFIG": str(folder / "config.toml"),
        "PI_CODING_AGENT_DIR": str(folder / "pi"),
        "CLAUDE_CONFIG_DIR": str(folder / "claude"),
        "CODEX_HOME": str(folder / "codex"),
    }
    own |= {f"CONTEMPLATOR_{name.upper()}": str(value) for name, value in settings.items()}
    return {name: value for name, value in os.environ.items() if not FOREIGN.search(name)} | own


def until(condition, seconds=60, what=""):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what or condition}"
        time.sleep(0.02)
    return value


def free_port():
    """Below the range of outgoing connections, one of which could take it before it is used."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", 10_000 + secrets.randbelow(20_000)))
            return probe.getsockname()[1]


def command(*arguments, env, check=True, **options):
    done = subprocess.run(
        [sys.executable, "-m", "contemplator", *map(str, arguments)],
        env=env,
        capture_output=True,
        encoding="utf-8",
        timeout=170,
        **options,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stderr
    return done


class RedisServer:
    def __init__(self, folder, *options, binary=None):
        self.binary = binary or program()
        self.folder, self.port, self.options = folder, free_port(), options
        self.url = f"redis://127.0.0.1:{self.port}"
        folder.mkdir(parents=True, exist_ok=True)
        self.start()

    def start(self):
        fixed = ["--bind", "127.0.0.1", "--port", str(self.port), "--dir", str(self.folder), "--save", ""]
        self.process = subprocess.Popen([self.binary, *fixed, *self.options], stdout=subprocess.DEVNULL)
        until(self._answers, what="Redis")

    def _answers(self):
        try:
            with redis.Redis.from_url(self.url) as client:
                return client.ping()
        except (redis.AuthenticationError, redis.ResponseError):
            return True
        except redis.ConnectionError:
            return False

    def kill(self):
        self.process.kill()
        self.process.wait()


class Worker:
    def __init__(self, folder, *arguments, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        self.log = folder / f"worker-{time.monotonic_ns()}.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "contemplator", "worker", *map(str, arguments)],
                env=environment(folder, **settings),
                stderr=log,
            )

    def kill(self):
        self.process.kill()
        self.process.wait()
