"""The pinned Claude Code and Codex, each with a scratch home, a made-up key and the desk's scripted model."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.desk import children, is_running
from tests.support.pi import NODE_FOLDER

PINNED = Path(__file__).parent / "node_modules/.bin"
CODEX_CONFIG = """
model = "{model}"
model_provider = "scripted"
approval_policy = "never"
check_for_update_on_startup = false
model_auto_compact_token_limit = 100000

[analytics]
enabled = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
"""


class Host:
    """Nothing of the caller's environment gets in but the desk's own settings."""

    def __init__(self, desk):
        self.desk, self.process = desk, None
        self.home = desk.folder / self.name
        self.home.mkdir()
        folders = Path(sys.executable).parent, NODE_FOLDER, "/usr/bin", "/bin"
        self.env = {
            name: value for name, value in desk.env.items() if name.startswith(("CONTEMPLATOR_", "PI_CODING"))
        }
        self.env |= {
            "PATH": os.pathsep.join(map(str, folders)),
            "HOME": str(self.home),
            "TMPDIR": str(self.home),
        }

    def settings(self, **values):
        self.env |= {f"CONTEMPLATOR_{name.upper()}": str(value) for name, value in values.items()}

    def run(self, *arguments):
        """Returns what it printed."""
        self.process = subprocess.Popen(
            [PINNED / self.name, *map(str, arguments)],
            cwd=self.desk.project,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        try:
            printed, errors = self.process.communicate(timeout=120)
        finally:
            self.process.kill()
        assert self.process.returncode == 0, printed + errors
        return printed

    def ours(self):
        """The processes of contemplator's that the running host has started."""
        found, waiting = [], [self.process.pid]
        while waiting:
            below = children(waiting.pop())
            waiting += below
            found += [
                pid
                for pid in below
                if _command_line(pid).strip().endswith(f"contemplator.cli.plugin {self.part}")
                and is_running(pid)
            ]
        return found


class ClaudeCode(Host):
    name, part = "claude", "claude-code"

    def __init__(self, desk, package):
        super().__init__(desk)
        self.env |= {
            "CLAUDE_CONFIG_DIR": str(self.home / "config"),
            "ANTHROPIC_BASE_URL": desk.models.root,
            "ANTHROPIC_API_KEY": "made-up",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        self.run("plugin", "install", "contemplator", "--marketplace", package)

    def say(self, text, *arguments):
        """One run of `claude -p`. Returns its result, which has `session_id` and `result`."""
        options = ["--model", self.desk.model.id, "--permission-mode", "dontAsk", "--allowedTools=Bash"]
        output = ["--output-format", "json", "--debug-file", self.home / "debug.log"]
        result = json.loads(self.run("-p", *options, *output, *arguments, text))
        assert "hook failed: contemplator" not in (self.home / "debug.log").read_text()
        return result


class Codex(Host):
    name = part = "codex"

    def __init__(self, desk, package):
        super().__init__(desk)
        (self.home / "config").mkdir()
        (self.home / "config/config.toml").write_text(
            CODEX_CONFIG.format(model=desk.model.id, url=desk.models.url)
        )
        self.env |= {"CODEX_HOME": str(self.home / "config"), "SCRIPTED_KEY": "made-up"}
        self.run("plugin", "marketplace", "add", package)
        self.run("plugin", "add", "contemplator@contemplator")

    def say(self, text, *arguments):
        """One run of `codex exec`. Returns the thread's id, and keeps its `events`."""
        options = [
            "--json",
            "--skip-git-repo-check",
            "-s",
            "danger-full-access",
            "--dangerously-bypass-hook-trust",
        ]
        self.events = list(map(json.loads, self.run("exec", *options, *arguments, text).splitlines()))
        assert self.events[-1]["type"] == "turn.completed", self.events
        return self.events[0]["thread_id"]


def _command_line(pid):
    return subprocess.run(["ps", "-ww", "-o", "args=", "-p", str(pid)], capture_output=True, text=True).stdout
