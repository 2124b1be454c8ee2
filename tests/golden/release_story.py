"""The sessions of a release's golden set. `make_release.py` runs this with that release on the path."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import expected

import contemplator
from tests.support.desk import Desk
from tests.support.model_server import ModelServer, Reply, call, error
from tests.support.pi import pi_environment
from tests.support.processes import ROOT, environment, until
from tests.support.scripts import dream, in_turn, note

EXTENSION = """export default (pi) => {
  pi.registerCommand("go", { handler: (id, ctx) => ctx.navigateTree(id, { summarize: true }) });
  pi.registerTool({ name: "deploy", label: "deploy", description: "Deploys.",
    parameters: { type: "object", properties: { target: { type: "string" } } },
    execute: async () => ({ content: [{ type: "text", text: "Deployed build 41 to staging." }] }) });
};"""
FILLER = "That is all for this step, and the next one can start whenever you like. " * 4
PROPOSAL = ["title", "summary", "evidence", "conceptual_design", "expected_effect", "uncertainties"]


def cite(request, words):
    return next(id for id, text in request.memories.items() if words in text)


def observer(request):
    """It passes over the agent's filler and one of the user's messages, whose digest line then stays."""
    observations = []
    for id, _, text in request.sources:
        if "That is all" in text or "Leave the logo" in text:
            continue
        observations.append({"content": f"Noted: {text[:90]}", "sourceEntryIds": [id]})
        if "never" in text:
            observations[-1] |= {"relevance": "critical", "retention": "durable"}
        if "moved to 7100" in text:
            observations[-1]["supersedes"] = [cite(request, "port is 7000")]
    threads = [f"Finish what {request.sources[-1][0]} began"] if request.sources else []
    return call(
        "record_observations", observations=observations, openThreads=threads, nextAction="Run check.py"
    )


def contemplator_script():
    def probe(request):
        return call("send_probe", question=f"Is the port free [{cite(request, 'Noted')}]?")

    def review(request):
        evidence = f"[{cite(request, 'Noted')}]"
        return call(
            "request_review", scope="workflow", evidence=evidence, concern="Reruns", review_focus="Reuse"
        )

    return in_turn(probe, review, call("no_intervention"))


def notes(request):
    return [
        note(request, "never use pip", "Use uv, never pip."),
        note(request, "KeyError", "check.py needs the amount column.", "lesson"),
    ]


def scenes(request):
    scene = {
        "title": "Running things",
        "text": "Install with uv, then check.",
        "notes": list(request.memories),
    }
    return {"scenes": [scene], "doctrine": "Check before you change."}


class Story:
    def __init__(self, desk):
        self.desk = desk
        self.roles = {
            "observer": observer,
            "contemplator": contemplator_script(),
            "reviewer": lambda _: call(
                "submit_workflow_proposal", **{part: f"The {part}." for part in [*PROPOSAL, "inefficiency"]}
            ),
            "dreamer": dream(notes, scenes),
        }
        desk.settings(
            observeAfterTokens=1,
            contemplatorMinTurns=1,
            contemplatorMinNewObservations=1,
            probeCooldownTurns=0,
            oldMemoryPoolTargetTokens=40_000,
            dreamEveryTurns=1000,
        )
        (desk.folder / "more.ts").write_text(EXTENSION)
        (desk.project / "report.py").write_text(
            'DELIMITER = ","\n\n\ndef total(rows):\n    return sum(rows)\n'
        )
        self.pi = desk.start("-e", desk.folder / "more.ts", "--system-prompt", "You are a coding agent.")

    @property
    def session(self):
        return self.desk.session(self.pi)

    def say(self, text, *steps):
        self.desk.script(agent=in_turn(*steps, Reply(FILLER)), **self.roles)
        self.pi.prompt(text)
        self.settle()

    def command(self, text):
        self.pi.command(text)
        self.settle()

    def settle(self):
        session = self.session
        self.pi.command("/om:status")
        until(lambda: not {"due", "running"} & {role["state"] for role in session.status()["roles"].values()})
        self.pi.command("/om:status")

    def with_the_digest_alone(self):
        self.command("/om:settings model none")
        edits = [{"oldText": '","', "newText": '";"'}]
        self.say(
            "No, never use pip here. Fix report.py.\nThe café's 数据库 is read-only ✓",
            Reply("The delimiter may be wrong.", [("read", {"path": "report.py"})]),
            call("edit", path="report.py", edits=edits),
            call("edit", path="report.py", edits=edits),
            call("write", path="notes/plan.md", content="# Plan\n\nSplit on semicolons.\n"),
            Reply(calls=[("bash", {"command": "seq 1 60"}), ("read", {"path": "missing.csv"})]),
            call("deploy", target="staging"),
            call("no_such_tool", anything=[1, {"a": None}]),
            call("search_memories", query="pip"),
            call("conversation_search", query="semicolons"),
            call("recall", id="nope"),
        )
        self.pi.ask("bash", command="echo typed by the user")
        failing = call("bash", command="echo \"KeyError: 'amount'\" >&2; exit 1")
        self.say("The port is 7000. Run the check.", *[failing] * 4)
        self.say("Leave the logo as it is.")
        self.pi.ask("compact")
        self.command("/om:settings memory_max_tokens 700")
        self.say(
            "Count the rows.", *(call("bash", command=f"echo sheet {n} has {n * 7} rows") for n in range(6))
        )
        self.pi.ask("compact")

    def with_a_model(self):
        self.command("/om:settings model default")
        self.say("The wrong owner is Dana.")
        self.say("The service has moved to 7100.")
        self.command(f"/om:forget {self.session.search('wrong owner Dana')[0].id}")
        self.say("Go on.", call("bash", command="echo checked"))
        self.pi.ask("compact")
        self.command("/om:settings memory_max_tokens default")
        self.say("Sum up the report.", call("bash", command="wc -l report.py"))
        compactions = self.session.status()["compactions"]
        self.command("/obs-reflect the report")
        until(lambda: self.session.status()["compactions"] > compactions, 15)
        self.settle()
        self.say("Tidy your context.", call("compact_context", short_continuation_prompt="Now the docs."))

    def on_another_branch(self):
        shared = [entry for entry in self.pi.entries() if entry["type"] == "message"][-1]["id"]
        self.say("Try tabs as the delimiter.", call("bash", command="echo tabs do not work"))
        self.command(f"/go {shared}")
        self.say("Stay with semicolons.")
        self.say("Write the docs.")
        self.pi.ask("compact")

    def in_a_fork(self):
        self.pi.ask("fork", entryId=self.pi.ask("get_fork_messages")["messages"][-1]["entryId"])
        self.say("In the fork, write the changelog.")
        self.say("And date it.")
        self.pi.ask("compact")

    def for_the_project(self):
        self.command("/remember [decision] Sign every commit.")
        self.command("/dream")
        until((self.desk.project / ".pi/memory/doctrine.md").exists)
        topic = self.desk.project / ".pi/memory/topics/lessons.md"
        by_hand = "Prose that a person wrote.\n\n- [lesson] Never edit sales.csv. *(pinned)*\n"
        topic.write_text(topic.read_text().replace("- [", by_hand + "- [", 1))
        self.command("/memory")

    def with_a_failing_model(self):
        self.pi.ask("new_session")
        self.roles["observer"] = lambda _: error(401, "The key is wrong.")
        self.say("This is never observed.")


def examples():
    """The manual's code blocks, by language."""
    pages = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    text = "\n".join(page.read_text("utf-8") for page in pages)
    found = {name: re.findall(rf"^```{name}\n(.*?)^```", text, re.M | re.S) for name in ("python", "console")}
    bridge = re.findall(r"^```jsonl\n(.*?)^```", (ROOT / "docs/bridge.md").read_text("utf-8"), re.M | re.S)
    return found | {"bridge": bridge}


def tell(desk, target):
    story, files = Story(desk), {}
    for name, parts in {
        "main": [story.with_the_digest_alone, story.with_a_model, story.on_another_branch],
        "fork": [story.in_a_fork, story.for_the_project],
        "failing": [story.with_a_failing_model],
    }.items():
        for part in parts:
            part()
        story.settle()
        files[name] = story.session, Path(story.pi.state()["sessionFile"])
    story.pi.quit()

    (target / "pi").mkdir()
    sessions = {}
    for name, (session, file) in files.items():
        shutil.copy(file, target / "pi" / f"{name}.jsonl")
        sessions[name] = {"id": session.id} | expected.of_session(session)
    project = expected.of_project(desk.client.project(desk.project))
    shutil.copytree(desk.project / ".pi/memory", target / "memory", ignore=shutil.ignore_patterns(".*"))
    expected.cli("export", "--all", "-o", target / "export.jsonl")
    expected.cli("archive", sessions["fork"]["id"])
    facts = {"sessions": sessions, "project": project, "id_of_the_root_folder": desk.client.project("/").id}
    expected.write(target / "expected.json", facts | {"keys": expected.keys(target / "export.jsonl")})
    expected.write(target / "examples.json", examples())
    shutil.copytree(
        ROOT / "examples", target / "examples", ignore=shutil.ignore_patterns("*.py", "__pycache__")
    )


def folder_with_the_command(scratch):
    """The extension drops PYTHONPATH, so the `contemplator` that it finds must set it again."""
    command = scratch / "bin/contemplator"
    command.parent.mkdir()
    words = ["env", f"PYTHONPATH={os.environ['PYTHONPATH']}", sys.executable, "-P", "-m", "contemplator"]
    command.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
    command.chmod(0o755)
    return command.parent


def main(scratch, target):
    assert Path(contemplator.__file__).is_relative_to(ROOT), "the checkout's library is not the one in use"
    env = pi_environment(environment(scratch))
    assert env, "Pi is not installed in the checkout"
    os.environ.clear()
    os.environ.update(env)
    models = ModelServer()
    try:
        with contemplator.connect() as client:
            desk = Desk(scratch, env, models, client)
            desk.env["PATH"] = f"{folder_with_the_command(scratch)}{os.pathsep}{desk.env['PATH']}"
            try:
                tell(desk, target)
            finally:
                desk.clear()
    finally:
        expected.cli("stop")
        models.close()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
