"""A user's desk: a project folder, Pi with the extension, and one scripted model for Pi and its background."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.model_server import Reply
from tests.support.pi import PI, Pi, configure
from tests.support.processes import ROOT
from tests.support.scripts import agents


class Desk:
    def __init__(self, folder, env, models, client):
        self.folder, self.project, self.client = folder, folder / "project", client
        self.env = env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"}
        self.models, self.running = models, []
        self.model, self.other_model = models.add(None), models.add(agents())
        self.project.mkdir()
        self.script()
        self.settings()

    def script(self, agent=lambda request: Reply("Understood."), **background):
        self.model.use(agents(agent=agent, **background))

    def settings(self, pi=None, window=200_000, **ours):
        values = {"compaction": {"keepRecentTokens": 50}, "observational-memory": ours} | (pi or {})
        configure(self.folder / "pi", self.models.url, [self.model.id, self.other_model.id], values, window)

    def start(self, *arguments, extension=("-e", ROOT), **env):
        self.running.append(Pi(self.project, self.env | env, *extension, *arguments))
        return self.running[-1]

    def run(self, *arguments, **env):
        """One of Pi's own commands, or `-p`."""
        return subprocess.run(
            [PI, *map(str, arguments)],
            cwd=self.project,
            env=self.env | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
            check=True,
        )

    def session(self, pi):
        return self.client.session(pi.state()["sessionId"])

    def agent_requests(self):
        return self.model.requests("agent")

    def clear(self):
        for pi in self.running:
            pi.kill()


def children(pid):
    listed = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True).stdout
    return list(map(int, listed.split()))


def is_running(pid):
    state = subprocess.run(
        ["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True
    ).stdout.strip()
    return bool(state) and not state.startswith("Z")
