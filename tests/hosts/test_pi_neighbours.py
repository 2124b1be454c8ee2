"""Real Pi with the extension, beside other extensions, other Pis and other kinds of model."""

import json
import re
import sys

import pytest

from contemplator.replay import source
from tests.hosts.test_pi_memory import FACTS, FILLER, observed, of_type
from tests.support.desk import children
from tests.support.model_server import Reply, call
from tests.support.processes import ROOT, until
from tests.support.scripts import in_turn

OTHER_MEMORY = """export default (pi) => ["recall", "search_memories"].forEach((name) => pi.registerTool({
  name, label: name, description: "Theirs.", parameters: { type: "object", properties: {} },
  execute: async () => ({ content: [{ type: "text", text: "THEIR_ANSWER" }] }),
}));"""


def ledger_of(desk, session_id):
    return source.from_log(desk.client._connection.backend.log, session_id).ledger()


@pytest.mark.parametrize("ours_first", [True, False])
def test_a_tool_name_that_is_taken_is_left_to_its_owner(desk, ours_first):
    desk.script(agent=in_turn(call("recall"), call("om_recall", id="nope"), Reply("Ok.")))
    ours, theirs = ("-e", ROOT), desk.extension("other", OTHER_MEMORY)
    pi = desk.start(extension=(*ours, *theirs) if ours_first else (*theirs, *ours))
    pi.prompt(FACTS[0])
    first, their_answer, our_answer = desk.agent_requests()
    assert {"om_recall", "om_search_memories", "memory_search"} <= set(first.tools)
    assert their_answer.last == "THEIR_ANSWER"
    assert "om_search_memories" in our_answer.last
    pi.command("/om:status")
    results = [node.entry for node in ledger_of(desk, desk.session(pi).id).nodes.values() if node.entry.tool]
    assert [(entry.tool, entry.own) for entry in results] == [("recall", False), ("om_recall", True)]


def test_a_subagent_in_pis_process_is_not_the_user_and_its_bridge_ends(desk):
    delegate = f"""
        import {{ createAgentSession, DefaultResourceLoader, getAgentDir }} from "@earendil-works/pi-coding-agent";
        export default (pi) => pi.registerCommand("delegate", {{ handler: async (task, ctx) => {{
          const resourceLoader = new DefaultResourceLoader({{
            cwd: ctx.cwd, agentDir: getAgentDir(), additionalExtensionPaths: ["{ROOT}"] }});
          await resourceLoader.reload();
          const {{ session }} = await createAgentSession({{ cwd: ctx.cwd, resourceLoader }});
          await session.bindExtensions({{}});
          await session.prompt(task);
          await session.prompt("/om:status");
          ctx.ui.notify(session.sessionId);
          session.dispose();
        }} }});"""
    pi = desk.start(*desk.extension("delegate", delegate))
    pi.prompt(FACTS[0])
    [bridge] = children(pi.process.pid)
    ledger = ledger_of(desk, pi.command("/delegate Never edit any file."))
    assert [node.entry.author for node in ledger.nodes.values()] == ["delegator", "agent"]
    assert ledger.opened.private
    until(lambda: children(pi.process.pid) == [bridge])
    pi.ask("new_session")
    pi.prompt(FACTS[1])
    assert "Never edit" not in desk.agent_requests()[-1].text
    assert not ledger_of(desk, desk.session(pi).id).opened.private


def test_a_compaction_that_another_extension_overrules_is_not_recorded(desk):
    once = 'export default (pi) => { const stop = pi.on("session_before_compact", () => (stop(), {})); };'
    pi = desk.start(*desk.extension("overrule", once))
    for text in (FACTS[0], FILLER):
        pi.prompt(text)
    assert FACTS[0] not in pi.ask("compact")["summary"]
    assert "did not use our memory" in pi.command("/om:view visible")
    assert re.search("0 compactions.*a summary that is not ours", pi.command("/om:status"), re.S)
    assert ["was not used" in warning for warning in pi.notices(level="warning")] == [True]

    pi.prompt(FILLER)
    ours = pi.ask("compact")["summary"]
    assert pi.command("/om:view visible") == ours
    session = desk.session(pi)
    assert [event.text for event in ledger_of(desk, session.id).compactions] == [ours]
    assert FACTS[0] in pi.command(f"/om:why {session.search('FACT_00')[0].id}")


def test_a_session_in_two_pis_counts_each_call_once_and_the_model_is_named_once(desk):
    desk.first_use_mark.unlink()
    desk.settings(observeAfterTokens=1, contemplatorEnabled=False)
    first = desk.start()
    first.prompt(FACTS[0])
    second = desk.start("--continue")
    second.command("/om:status")
    for fact in FACTS[1:4]:
        first.prompt(fact)
    session = desk.session(first)
    until(lambda: len(observed(session)) == 8)
    for pi in (first, second):
        pi.command("/om:status")
    notes = [
        entry["note"]
        for entry in {e["id"]: e for pi in (first, second) for e in of_type(pi, "usage")}.values()
    ]
    assert len(notes) == len(set(notes)) == len(desk.model.requests("observer"))
    told = [notice for pi in (first, second) for notice in pi.notices() if "cheaper" in notice]
    assert [f"will use mock/{desk.model.id}," in notice for notice in told] == [True]

    other = f"mock/{desk.other_model.id}"
    assert (
        first.command(f"/om:settings observer_model {other}") == f"observer_model: pi:{other} (this branch)"
    )
    first.prompt(FACTS[4])
    until(lambda: desk.other_model.requests("observer"))


def test_a_reminder_arrives_where_the_request_ends_with_a_system_message(desk):
    desk.settings(reminders=[{"id": "a", "on": "turn:start", "content": "EVERY_TURN"}], model="none")
    file = desk.folder / "pi/models.json"
    models = json.loads(
        file.read_text().replace("openai-completions", "anthropic-messages").replace("/v1", "")
    )
    models["providers"]["mock"]["models"][0] |= {
        "reasoning": True,
        "compat": {"supportsMidConvoEffort": True, "forceAdaptiveThinking": True},
    }
    file.write_text(json.dumps(models))
    desk.start().prompt("Hello")
    *_, prompt, effort = desk.agent_requests()[0].body["messages"]
    assert effort["role"] == "system"
    assert "EVERY_TURN" in prompt["content"][-1]["text"]


def test_a_pi_that_cannot_count_our_spend_says_so_once_and_goes_on(desk):
    old = f"""import ours from "{ROOT}/pi/contemplator.ts";
        export default (pi) => ours({{ ...pi, appendUsage: undefined }});"""
    desk.settings(observeAfterTokens=1)
    pi = desk.start(extension=desk.extension("old", old))
    for fact in FACTS[:2]:
        pi.prompt(fact)
    until(lambda: pi.command("/om:view full").count("Noted:") == 4)
    assert ["1.8 or newer" in warning for warning in pi.notices(level="warning")] == [True]


def test_a_note_from_during_the_install_is_kept_even_if_pi_quits_first(desk):
    ready, slow = desk.folder / "ready", desk.folder / "bin/contemplator"
    slow.parent.mkdir()
    progress = [json.dumps({"method": "installing", "params": {"text": text}}) for text in ("begun", "half")]
    slow.write_text(
        f"#!/bin/sh\necho '{progress[0]}'\necho '{progress[1]}'\n"
        f"until [ -e {ready} ]; do sleep 0.1; done\nexec {sys.executable} -m contemplator bridge\n"
    )
    slow.chmod(0o755)
    for text in ("Use uv.", "Never touch prod."):
        pi = desk.start(PATH=f"{slow.parent}:{desk.env['PATH']}")
        assert "Kept." in pi.command(f"/remember {text}")
        pi.expect(lambda event: event.get("statusText") == "◆ installing: half")
        assert [notice for notice in pi.notices() if "Kept." not in notice] == ["contemplator: begun"]
        if text == "Use uv.":
            pi.quit()
    ready.touch()
    until(lambda: sum("Remembered" in notice for notice in pi.notices()) == 2)
    assert {note.text for note in desk.client.project(desk.project).notes()} == {
        "Use uv.",
        "Never touch prod.",
    }
    until(lambda: not list((desk.folder / "pi/contemplator-waiting").iterdir()))
