"""Makes the golden log of today's format: `make golden`. A log is made once, and never changed.

It writes the next `format-N.jsonl` and its expected file, in tests/golden or in the folder that is given.
"""

import json
import os
import re
import sys
import tempfile
from pathlib import Path

import contemplator
from contemplator_events import codec
from tests.golden import expected
from tests.golden.expected import cli
from tests.golden.wire import bridge
from tests.support.model_server import ModelServer, call, error
from tests.support.processes import environment
from tests.support.scripts import agents, dream, in_turn, note
from tests.support.sessions import Chat, pi_custom, pi_file, pi_message

PROPOSAL = ["title", "summary", "evidence", "conceptual_design", "expected_effect", "uncertainties"]
EAGER = {"contemplator_min_turns": 1, "contemplator_min_new_observations": 1, "probe_cooldown_turns": 0}


def script():
    def probe(request):
        return call("send_probe", question=f"Is zebra installed [{next(iter(request.memories))}]?")

    def review(request):
        evidence = f"[{next(iter(request.memories))}]"
        return call(
            "request_review", scope="workflow", evidence=evidence, concern="Reruns", review_focus="Reuse"
        )

    def notes(request):
        trigger = {"kind": "bash_contains", "value": "pip", "action": "block"}
        return [
            note(request, "pip", "Use uv, never pip.", trigger=trigger),
            note(request, "ImportError", "The tests need zebra.", "lesson"),
        ]

    def scenes(request):
        scene = {"title": "Testing", "text": "Install zebra with uv.", "notes": list(request.memories)}
        return {"scenes": [scene], "doctrine": "Use uv."}

    proposal = {part: f"The {part}." for part in [*PROPOSAL, "inefficiency"]}
    return agents(
        contemplator=in_turn(probe, review, call("no_intervention")),
        reviewer=in_turn(
            call("search_chat_history", pattern="zebra"), call("submit_workflow_proposal", **proposal)
        ),
        dreamer=dream(notes, scenes),
    )


def with_every_agent(session):
    chat = Chat().user("No, never use pip. 数据库 ✓").tool("read", "a\n", path="app.py")
    chat.tool("edit", "ok", said="On it.", path="app.py", oldText="a", newText="b")
    for _ in range(3):
        chat.tool("bash", "ImportError: no module named zebra", failed=True, command="make test")
    for words in ("I said no pip.", "Again: pip is banned.", "Forget this."):
        session.publish(chat.entries)
        session.wait(60)
        session.deliver_probes()
        chat.user(words).tool("deploy", "Deployed.", target="staging").agent("Understood.")
    session.publish(chat.entries + Chat(chat.leaf, "side").user("A branch that is left.").entries)
    session.move(chat.leaf)
    session.wait(60)
    session.forget(session.search("Forget this")[0].id)
    session.reflect("the tests")
    session.wait(60)


def with_a_host(client, folder):
    """It brings another tool's memory, is compacted, and has a text redacted before that."""
    memory = {"id": "a" * 12, "content": "The port is 7000.", "sourceEntryIds": ["h1"]}
    entries = [
        pi_message("h1", None, "user", "The port is 7000, and the vault word is marzipan."),
        pi_message("h2", "h1", "assistant", "Understood."),
        pi_custom("h3", "h2", "om.observations.recorded", {"observations": [memory], "coversUpToId": "h2"}),
        pi_custom("h4", "h3", "om.observations.dropped", {"observationIds": [memory["id"]]}),
        {
            "type": "context_edit",
            "id": "h4a",
            "parentId": "h4",
            "targetId": "h2",
            "replacement": {"content": "Yes."},
        },
        {
            "type": "compaction",
            "id": "h4b",
            "parentId": "h4a",
            "summary": "A port.",
            "firstKeptEntryId": "h2",
        },
        pi_message("h5", "h4b", "user", "Go on."),
    ]
    file = pi_file(folder / "hosted.jsonl", entries, id="hosted")
    client.ingest(file)
    cli("redact", "marzipan")
    with bridge() as host:
        header = json.loads(file.read_text().splitlines()[0])
        host.ask(
            "initialize", protocol=1, header=header, cwd=str(folder / "project"), flags={"model": "none"}
        )
        host.ask("sync", entries=entries, leaf="h5")
        host.ask("command", name="settings", text="reviewer off")
        assert "compaction" in host.ask("compact", reason="host", firstKept="h5")
        host.ask("command", name="dream-auto", text="off")


def with_a_failing_model(session):
    session.publish(Chat(prefix="f").user("This is never observed.").entries)
    session.wait(60)
    cli("retry", session.id)
    session.wait(60)


def for_the_project(project):
    project.dream(60)
    project.remember("Sign commits.", pinned=True, warn="--no-gpg-sign")
    project.forget(project.remember("A mistake.").id)
    project.remember("Lint first.", "lesson")
    lessons = project.root / ".pi/memory/topics/lessons.md"
    whole = lessons.read_text("utf-8")
    for text in (re.sub(r".*Lint first.*\n", "", whole), whole):  # deleted, and put back
        lessons.write_text(text, "utf-8")
        project.notes()
    (project.root / ".pi/memory/scenes/mine.md").write_text("# Mine\n\nWritten by hand.\n")
    cli("memory", "--reject", re.search(r"To approve +(\w{12})", cli("memory"))[1])


def record(folder, models, log):
    working, failing = models.add(script()), models.add(lambda _: error(401, "The key is wrong."))
    with contemplator.connect(model=working.name, **EAGER) as client:
        with_every_agent(client.session("golden"))
        for_the_project(project := client.project("."))
        with contemplator.connect(model=failing.name) as other:
            with_a_failing_model(other.session("failing"))
        with_a_host(client, folder)
        # Sessions store their folder and their file. No hash in the log covers those paths.
        log.write_bytes(cli("export", "--all").replace(str(folder), "").encode())
        sessions = {
            id: {"id": id} | expected.of_session(client.session(id)) for id in sorted(client.sessions())
        }
        return {"sessions": sessions, "project": expected.of_project(project), "keys": expected.keys(log)}


def current_versions():
    return {(name, event.model_fields["v"].default) for name, event in codec.TYPES.items()}


def versions_in(log):
    return {
        (line["type"], line["v"]) for line in expected.json_lines(log.read_text("utf-8")) if "type" in line
    }


def main(target):
    number = 1 + max(
        (int(file.stem.removeprefix("format-")) for file in target.glob("format-*.jsonl")), default=0
    )
    log, models = target / f"format-{number}.jsonl", ModelServer()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        env = environment(folder, api_base=models.url, retry_base_seconds=0.1)
        os.environ.clear()
        os.environ.update(env)
        (folder / "project").mkdir()
        os.chdir(folder / "project")
        try:
            facts = record(folder, models, folder / log.name)
        finally:
            cli("stop")
            models.close()
        if missing := current_versions() - versions_in(folder / log.name):
            sys.exit(f"this script's sessions must be made to hold {sorted(missing)} too")
        log.write_bytes((folder / log.name).read_bytes())
    expected.write(log.with_suffix(".expected.json"), facts)
    print(f"Wrote {log} and its expected file.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parent).resolve())
