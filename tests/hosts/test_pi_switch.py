"""Real Pi with the extension turned off, and on again."""

import subprocess

from contemplator.core.settings import Settings
from contemplator.engine import switch
from tests.hosts.test_pi_memory import FACTS, FILLER, of_type
from tests.hosts.test_pi_neighbours import ledger_of
from tests.support.desk import children
from tests.support.processes import ROOT, until

GO = 'export default (pi) => pi.registerCommand("go", { handler: (id, ctx) => ctx.navigateTree(id) });'


def prompts_in_the_log(desk, pi):
    pi.command("/om:status")
    nodes = ledger_of(desk, desk.session(pi).id).nodes.values()
    return [node.entry.text for node in nodes if node.entry.role == "user"]


def test_what_is_said_while_off_stays_out_after_a_move_a_resume_and_a_clone(desk):
    pi = desk.start(*desk.extension("go", GO))
    pi.prompt(FACTS[0])
    before = of_type(pi, "message")[-1]["id"]
    assert "is off for this session" in pi.command("/om:off")
    until(lambda: not children(pi.process.pid))
    pi.prompt("PRIVATE on the first branch")
    pi.command(f"/go {before}")
    pi.prompt("PRIVATE on the second branch")
    pi.quit()

    pi = desk.start("--continue")
    pi.prompt("PRIVATE after a resume")
    assert "/om:on turns it on" in pi.command("/om:status")
    assert children(pi.process.pid) == []
    assert "is on" in pi.command("/om:on")
    pi.prompt(FILLER)
    assert "recall" in desk.agent_requests()[-1].tools
    assert prompts_in_the_log(desk, pi) == [FACTS[0], FILLER]
    pi.ask("clone")
    assert prompts_in_the_log(desk, pi) == [FACTS[0], FILLER]
    # The agent must not lose what we never saw, so Pi summarizes it.
    pi.ask("compact")
    assert "PRIVATE after a resume" in desk.agent_requests()[-1].text
    assert pi.notices(level="warning") == []


def test_each_way_of_being_off_starts_nothing(desk):
    started, spy = desk.folder / "started", desk.folder / "bin/contemplator"
    spy.parent.mkdir()
    spy.write_text(f"#!/bin/sh\ntouch {started}\n")
    spy.chmod(0o755)

    def starts_a_bridge(*arguments, **env):
        desk.run("-e", ROOT, *arguments, "-p", "PRIVATE", PATH=f"{spy.parent}:{desk.env['PATH']}", **env)
        return started.exists()

    assert not starts_a_bridge(CONTEMPLATOR_ENABLED="0")
    assert "recall" not in desk.agent_requests()[-1].tools
    desk.settings(storeUnsavedSessions=False)
    assert not starts_a_bridge("--no-session")
    (desk.folder / "config.toml").write_text("enabled = false # for now\n")
    assert not starts_a_bridge("--continue")
    (desk.folder / "config.toml").unlink()
    assert starts_a_bridge()


def test_a_project_is_off_in_all_its_worktrees_and_running_pis_follow(desk):
    main, worktree = desk.project, desk.folder / "worktree"
    author = ("-c", "user.name=t", "-c", "user.email=t@example.com")
    for step in (["init"], [*author, "commit", "--allow-empty", "-m", "."], ["worktree", "add", worktree]):
        subprocess.run(["git", *step], cwd=main, check=True, capture_output=True)
    first = desk.start()
    desk.project = worktree
    second = desk.start("--no-session")
    first.prompt(FACTS[0])

    assert "is off for this project" in second.command("/om:off project")
    assert [switch.why_off(Settings(), str(folder)) for folder in (main, worktree, desk.folder)] == [
        "for this project",
        "for this project",
        "",
    ]
    first.prompt("PRIVATE to the project")
    until(lambda: not children(first.process.pid))
    second.command("/om:off everywhere")
    assert "/om:on everywhere" in first.command("/om:on project")
    assert switch.why_off(Settings(), str(desk.folder)) == "everywhere"
    first.prompt("PRIVATE everywhere")
    assert "choose from" in second.command("/om:on nowhere")
    second.command("/om:on everywhere")
    for pi in (first, second):
        pi.prompt(FACTS[1])
    assert prompts_in_the_log(desk, first) == FACTS[:2]
    assert prompts_in_the_log(desk, second) == [FACTS[1]]
    assert [ledger_of(desk, desk.session(pi).id).opened.private for pi in (first, second)] == [False, True]
