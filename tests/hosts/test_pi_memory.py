"""Real Pi with the extension: publishing, compaction, tools and commands."""

import json
import re
import threading
from pathlib import Path

import pytest

from contemplator.replay import source
from contemplator.replay.verify import verify
from tests.support.model_server import Reply, call, error
from tests.support.processes import ROOT, until
from tests.support.scripts import in_turn, observe_each

FACTS = [f"FACT_{number:02}: the port of service {number} is {7000 + number}." for number in range(20)]
FILLER = "Some filler, to push the facts out of the recent turns. " * 8


def of_type(pi, kind, custom=None):
    return [
        entry for entry in pi.entries() if entry["type"] == kind and custom in (None, entry.get("customType"))
    ]


def observed(session):
    return [
        memory.text for memory in session.memories() if memory.kind == "observation" and not memory.digest
    ]


def until_observed(session):
    until(lambda: observed(session) and not session.status()["backlog"]["entries"])


@pytest.mark.parametrize("observer", ["healthy", "stalled", "rate-limited"])
def test_twenty_facts_survive_compaction(desk, observer):
    done = threading.Event()
    scripts = {
        "healthy": observe_each,
        "stalled": lambda _: done.wait(60) and Reply(),
        "rate-limited": lambda _: error(429),
    }
    desk.script(observer=scripts[observer])
    desk.settings(observeAfterTokens=40)
    pi = desk.start()
    for text in [*FACTS, FILLER]:
        pi.prompt(text)
    until(lambda: observed(desk.session(pi)) if observer == "healthy" else desk.model.requests("observer"))
    pi.ask("compact")
    pi.prompt("What now?")
    done.set()
    assert len(desk.agent_requests()) == 22  # none for a summary
    memory = next(text for text in desk.agent_requests()[-1].texts if "# Memory of this session" in text)
    assert all(fact in memory for fact in FACTS)
    assert ("Noted: FACT_00" in memory) == (observer == "healthy")


def test_a_run_of_200_tool_calls_compacts_several_times_and_finishes(desk):
    steps = [call("bash", command=f"seq {number}000 {number}150") for number in range(1, 201)]
    desk.script(
        agent=in_turn(*steps, Reply("All done.")),
        observer=lambda _: call("record_observations", observations=[]),
    )
    desk.settings(compactAfterTokens=20_000, memoryMaxTokens=3000)
    pi = desk.start()
    pi.prompt("Count, and never touch prod.")
    requests = desk.agent_requests()
    assert len(requests) == 201
    assert len(of_type(pi, "compaction")) >= 3
    assert all("never touch prod" in request.text for request in requests)
    for request in requests:  # no result is parted from its call
        calls = {asked["id"] for message in request.messages for asked in message.get("tool_calls", [])}
        assert {message["tool_call_id"] for message in request.messages if message["role"] == "tool"} == calls
    checks = verify(source.from_log(desk.client._connection.backend.log, desk.session(pi).id))
    assert [check.failed for check in checks] == [False] * len(of_type(pi, "compaction"))


def test_a_threshold_that_the_last_answer_crosses_compacts_without_a_new_turn(desk):
    desk.settings(compactAfterTokens=150)
    pi = desk.start()
    pi.prompt(FACTS[0])
    assert of_type(pi, "compaction") == []
    pi.prompt(FILLER * 2)
    assert FACTS[0] in of_type(pi, "compaction")[0]["summary"]
    assert len(desk.agent_requests()) == 2


def test_the_agent_can_compact_and_carries_on(desk):
    desk.script(
        agent=in_turn(
            Reply("Sure."), call("compact_context", short_continuation_prompt="Now the docs."), Reply("Done.")
        )
    )
    pi = desk.start()
    pi.prompt(FACTS[0])
    pi.prompt("Go on.")
    last = desk.agent_requests()[-1]
    assert len(desk.agent_requests()) == 3
    assert re.search(f"# Memory of this session.*{FACTS[0]}", last.texts[1], re.S)
    assert "Now the docs." in last.last


def test_an_overflow_is_compacted_from_the_ledger_and_retried(desk):
    overflow = error(400, "This model's maximum context length is 9 tokens")
    desk.script(agent=in_turn(Reply("Sure."), Reply("Sure."), overflow, Reply("Recovered.")))
    pi = desk.start()
    for text in (FACTS[0], FILLER, FILLER):
        pi.prompt(text)
    assert len(desk.agent_requests()) == 4
    assert "# Memory of this session" in desk.agent_requests()[-1].text


def test_pi_writes_its_own_summary_when_the_users_words_do_not_fit(desk):
    desk.settings(memoryMaxTokens=500, model="none")
    pi = desk.start()
    for fact in FACTS:
        pi.prompt(f"{fact} {FILLER}")
    pi.prompt(FILLER)
    assert "# Memory of this session" not in pi.ask("compact")["summary"]


def test_the_agents_tools_answer_within_bounds(desk):
    def recall_the_hit(request):
        return call("recall", id=re.search(r"\[(\w+)\] \S+ \S+ tool bash", request.last)[1])

    steps = [call("bash", command="seq 1 9000; echo ZEB''RA"), call("search_memories", query="service 7000")]
    desk.script(
        agent=in_turn(
            *steps,
            call("conversation_search", query="zebra"),
            recall_the_hit,
            call("recall", id="nope"),
            Reply("Ok."),
        )
    )
    pi = desk.start()
    pi.prompt(FACTS[0])
    memories, conversation, recalled, missing = (request.last for request in desk.agent_requests()[2:])
    assert FACTS[0] in memories
    assert "ZEBRA" in conversation
    assert "ZEBRA" in recalled
    assert len(conversation) < 2000 < len(recalled) < 17_000
    assert "Not found" in missing


def test_quitting_observes_the_rest_and_a_resume_pays_for_nothing_again(desk):
    desk.settings(contemplatorEnabled=False)
    done = desk.run("-e", ROOT, "-p", FACTS[0])
    assert (done.stdout, done.stderr) == ("Understood.\n", "")
    pi = desk.start("--continue")
    assert f"Noted: {FACTS[0]}" in pi.command("/om:view")
    assert len(of_type(pi, "custom", "contemplator.event")) == len(of_type(pi, "usage")) == 1
    spend = desk.session(pi).status()["roles"]["observer"]["spend"]
    assert (
        pi.ask("get_session_stats")["tokens"]["input"] == desk.agent_requests()[0].size // 4 + spend["input"]
    )
    assert spend["usd"] > 0
    pi.quit()
    assert len(desk.model.requests("observer")) == 1


def test_work_that_the_quit_cut_short_waits_for_the_resume_and_costs_no_attempt(desk):
    release = threading.Event()
    desk.script(observer=in_turn(lambda _: release.wait(60) and Reply(), observe_each))
    desk.settings(quitSeconds=0, observeAfterTokens=1)
    pi = desk.start()
    session = desk.session(pi)
    pi.prompt(FACTS[0])
    until(lambda: desk.model.requests("observer"))
    pi.quit()
    release.set()
    until(lambda: session.status()["roles"]["observer"]["state"] == "due")
    assert session.status()["roles"]["observer"]["last_error"] is None
    desk.start("--continue")
    until_observed(session)


def test_a_move_in_the_tree_takes_the_memory_along_and_summarizes_from_the_ledger(desk):
    (desk.folder / "go.ts").write_text(
        'export default (pi) => pi.registerCommand("go", '
        "{ handler: (id, ctx) => ctx.navigateTree(id, { summarize: true }) });"
    )
    desk.settings(observeAfterTokens=1)
    pi = desk.start("-e", desk.folder / "go.ts")
    pi.prompt(FACTS[0])
    fork_point = of_type(pi, "message")[-1]["id"]
    pi.prompt(FACTS[1])
    pi.command("/om:settings messages off")
    until_observed(desk.session(pi))
    pi.command(f"/go {fork_point}")
    [summary] = of_type(pi, "branch_summary")
    assert len(desk.agent_requests()) == 2
    assert (FACTS[0] in summary["summary"], FACTS[1] in summary["summary"]) == (False, True)
    view = pi.command("/om:view")
    assert (FACTS[0] in view, FACTS[1] in view) == (True, False)
    assert "this branch" not in pi.command("/om:settings reviewer default")
    assert desk.session(pi).status()["entries"] == 5


def test_forks_and_clones_inherit_and_new_and_reload_carry_on(desk):
    (desk.folder / "again.ts").write_text(
        'export default (pi) => pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() });'
    )
    desk.settings(observeAfterTokens=1)
    pi = desk.start("-e", desk.folder / "again.ts")

    def prompt_and_observe(fact):
        pi.prompt(fact)
        until(lambda: re.search(f"Noted: {fact}.*Noted: Understood", pi.command("/om:view"), re.S))

    for fact in FACTS[:2]:
        prompt_and_observe(fact)
    paid = len(desk.model.requests("observer"))
    pi.ask("clone")
    assert f"Noted: {FACTS[1]}" in pi.command("/om:view")
    pi.command("/again")
    assert f"Noted: {FACTS[1]}" in pi.command("/om:view")
    pi.ask("fork", entryId=pi.ask("get_fork_messages")["messages"][1]["entryId"])
    view = pi.command("/om:view")
    assert f"Noted: {FACTS[0]}" in view
    assert FACTS[1] not in view
    assert len(desk.model.requests("observer")) == paid
    pi.ask("new_session")
    prompt_and_observe(FACTS[2])
    assert re.findall(r"user: (.*)", pi.command("/om:view")) == [FACTS[2], f"Noted: {FACTS[2]}"]
    assert pi.notices(level="warning") == []


def test_two_sessions_at_once_keep_apart_and_one_needs_no_file(desk):
    desk.settings(observeAfterTokens=1)
    first, second = desk.start(), desk.start("--no-session")
    for pi, fact in ((first, FACTS[0]), (second, FACTS[1])):
        pi.prompt(fact)
    for pi, fact in ((first, FACTS[0]), (second, FACTS[1])):
        until(lambda pi=pi: len(observed(desk.session(pi))) == 2)
        assert observed(desk.session(pi)) == [f"Noted: {fact}", "Noted: Understood."]


def test_each_role_can_have_a_pi_model_or_a_litellm_one_which_outlives_pi(desk):
    release = threading.Event()
    direct = desk.models.add(lambda request: release.wait(60) and observe_each(request))
    thinker = {"provider": "mock", "id": desk.other_model.id}
    desk.settings(
        contemplatorModel=thinker,
        observeAfterTokens=1,
        contemplatorMinTurns=1,
        contemplatorMinNewObservations=1,
        quitSeconds=0,
    )
    pi = desk.start()
    session = desk.session(pi)
    pi.prompt(FACTS[0])
    until(lambda: desk.other_model.requests("contemplator"))
    until_observed(session)
    pi.command(f"/om:settings model {direct.name}")
    pi.prompt(FACTS[1])
    pi.quit()
    release.set()
    until(lambda: f"Noted: {FACTS[1]}" in observed(session))
    assert desk.model.requests("contemplator") == []


def test_the_commands_show_and_change_things(desk):
    desk.settings(observeAfterTokens=1)
    pi = desk.start()
    assert "Nothing has been said" in pi.command("/om:status")
    for text in (*FACTS[:3], FILLER):
        pi.prompt(text)
    session = desk.session(pi)
    until(lambda: len(observed(session)) == 8)
    assert re.search(r"Observer +idle \(pi\); \d+ calls?", pi.command("/om:status"))
    wrong = session.search("FACT_01")[0].id
    assert f"entry {session.recall(wrong).sources[0].id}" in pi.command(f"/om:view memory {wrong}")
    assert "(retracted)" in pi.command(f"/om:forget {wrong}")
    assert "(retracted)" in pi.command("/om:view full")
    assert "called record_observations" in pi.command("/om:view observer")
    assert "Nothing has been compacted" in pi.command("/om:view visible")
    assert "choose from" in pi.command("/om:view nonsense")

    pi.command("/obs-reflect the ports")
    [compaction] = until(lambda: of_type(pi, "compaction"))
    assert "the ports" in desk.model.requests("summarizer")[0].last
    assert "summary: Routine work" in compaction["summary"]
    assert pi.command("/om:view visible") == compaction["summary"]
    assert re.fullmatch(r"\[\w{12}\] .*\n\(\d+ more lines\)", pi.command("/obs-view obs 1"))


def test_settings_are_changed_by_words_by_menu_by_alias_and_by_flag(desk):
    desk.settings(observeAfterTokens="soon", passiv=True)
    pi = desk.start("--obs-mode=blocking", "--obs-retain-raw-tail=8k")
    assert "observer_mode: blocking" in pi.command("/obs-auto-compact")
    [warning] = pi.notices(level="warning")
    assert "observeAfterTokens is wrong" in warning
    assert "did you mean passive?" in warning
    for words, setting in [
        ("off", "contemplator_enabled"), ("messages off", "show_contemplator_messages"),
        ("summarizer off", "summarizer_enabled"), ("reviewer off", "reviewer_enabled"),
        ("compaction=off", "compaction_observer_enabled"),
    ]:  # fmt: skip
        assert pi.command(f"/om:settings {words}") == f"{setting}: off (this branch)"
    assert "valid boolean" in pi.command("/om:settings reviewer maybe")
    changed = pi.command("/obs-auto-compact on buffered 30k retain=0")
    assert re.findall(r"(\w+): (\w+)", changed) == [
        ("auto_compact", "on"), ("observer_mode", "buffered"), ("compact_after_tokens", "30000"),
        ("retain_tokens", "0"),
    ]  # fmt: skip

    start = len(pi.events)
    pi.write({"type": "prompt", "message": "/om:settings"})
    for choice in ("passive: off", "on"):
        dialog = pi.expect(lambda event, choice=choice: choice in event.get("options", []), start)
        pi.write({"type": "extension_ui_response", "id": dialog["id"], "value": choice})
    pi.expect(lambda event: event.get("message") == "passive: on (this branch)", start)


@pytest.mark.parametrize(
    ("settings", "variables", "observes"),
    [
        ({}, {"PI_OBSERVATIONAL_MEMORY_PASSIVE": "1"}, False),
        ({"observerMode": "blocking"}, {}, True),
        ({"observeAfterTokens": 9000, "autoCompact": False}, {}, True),
        ({"observeAfterTokens": 9000, "autoCompact": False, "compactionObserverEnabled": False}, {}, False),
    ],
)
def test_switches_stop_the_background_but_not_compaction_on_request(desk, settings, variables, observes):
    desk.settings(**{"observeAfterTokens": 1, "compactAfterTokens": 20} | settings)
    pi = desk.start(**variables)
    for text in (FACTS[0], FILLER):
        pi.prompt(text)
    assert of_type(pi, "compaction") == desk.model.requests("observer") == []
    assert FACTS[0] in pi.ask("compact")["summary"]
    state = desk.session(pi).status()["roles"]["observer"]
    assert (state["state"] in ("due", "running") or state["spend"]["calls"] > 0) == observes


def test_a_session_moved_to_another_machine_comes_back_with_no_model_call(desk, client):
    desk.settings(observeAfterTokens=1)
    pi = desk.start()
    for fact in FACTS[:2]:
        pi.prompt(fact)
    session = desk.session(pi)
    until(lambda: len(observed(session)) == 4)
    pi.command(f"/om:forget {session.search('FACT_01')[0].id}")
    file = Path(pi.state()["sessionFile"])
    pi.quit()
    assert client.ingest(file).memories() == session.memories()
    mirrored = [
        json.dumps(entry["data"])
        for entry in map(json.loads, file.read_text().splitlines())
        if "data" in entry
    ]
    assert len(mirrored) == len(set(mirrored))
