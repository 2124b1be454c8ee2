"""A user's desk: a project folder, Pi with the extension, and one scripted model for Pi and its background."""

import os
import subprocess
import sys
from pathlib import Path

from contemplator.engine.spending import FIRST_USE_MARK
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
        self.program = (PI,)
        self.project.mkdir()
        # Its user has been told of the model already, so that no notice comes between a command and its answer.
        self.first_use_mark = folder / "home" / FIRST_USE_MARK
        self.first_use_mark.parent.mkdir(mode=0o700, exist_ok=True)
        self.first_use_mark.touch()
        self.script()
        self.settings()

    def script(self, agent=lambda request: Reply("Understood."), **background):
        self.model.use(agents(agent=agent, **background))

    def settings(self, pi=None, window=200_000, **ours):
        ours = {"yield_to_agent": "never"} | ours  # both scripted models are on this machine
        values = {"compaction": {"keepRecentTokens": 50}, "observational-memory": ours} | (pi or {})
        configure(self.folder / "pi", self.models.url, [self.model.id, self.other_model.id], values, window)

    def start(self, *arguments, extension=("-e", ROOT), **env):
        self.running.append(Pi(self.project, self.env | env, *extension, *arguments, program=self.program))
        return self.running[-1]

    def run(self, *arguments, **env):
        """One of Pi's own commands, or `-p`."""
        return subprocess.run(
            [*self.program, *map(str, arguments)],
            cwd=self.project,
            env=self.env | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
            check=True,
        )

    def extension(self, name, source):
        """The arguments that load another extension."""
        (self.folder / f"{name}.ts").write_text(source)
        return "-e", self.folder / f"{name}.ts"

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
