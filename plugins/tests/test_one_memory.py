"""One project has one memory, whichever host is used."""

import json
import shutil

from plugins import write_files
from plugins.tests.hosts import ClaudeCode
from tests.hosts.test_pi_project import RULE, use_uv
from tests.support.model_server import Reply, call
from tests.support.scripts import dream


def first_request(desk, host):
    start = len(desk.agent_requests())
    host.say("Install the dependencies.")
    return desk.agent_requests()[start]


def test_a_correction_made_in_pi_is_in_the_first_request_of_the_other_hosts(desk, claude, codex):
    desk.script(agent=lambda _: Reply("Understood."), dreamer=dream(use_uv))
    pi = desk.start()
    pi.prompt(RULE)
    pi.command("/om:status")
    pi.quit()
    for host in (claude, codex):
        host.settings(model="none")
        [notes] = [turn.text for turn in first_request(desk, host).turns if "<project_memory>" in turn.text]
        assert "pip" in notes.partition("<project_memory>")[2].partition("</project_memory>")[0]
    assert "mods do not run" not in (claude.home / "debug.log").read_text()


def test_without_mods_claude_code_is_told_so_and_has_notes_and_tools(desk, package, tmp_path):
    """A release from before mods passes over the key `modules`, which is taken out here."""
    older = shutil.copytree(package, tmp_path / "package")
    hooks = older / "plugins/claude-code/hooks.json"
    hooks.write_text(json.dumps({"hooks": json.loads(hooks.read_text())["hooks"]}))
    desk.client.project(desk.project).remember(RULE)
    claude, search = ClaudeCode(desk, older), "mcp__plugin_contemplator_tools__memory_search"
    waiting = call("Bash", command="sleep 1")  # Claude Code does not wait for a server to start

    def agent(request):
        if search not in json.dumps(request.body):
            return waiting
        return (
            Reply("Done.")
            if any(RULE in turn.text for turn in searched(request))
            else call(search, query="pip")
        )

    def searched(request):
        return [turn for turn in request.turns if turn.role == "tool"]

    desk.script(agent=agent)
    assert claude.say("Install.", f"--allowedTools={search}", "--max-turns=30")["result"] == "Done."
    assert RULE in desk.agent_requests()[0].text
    assert "mods do not run" in (claude.home / "debug.log").read_text()


def test_the_written_files_are_level_with_the_library():
    for path, text in write_files.FILES.items():
        assert path.read_text() == text(), "run `make schema`"
