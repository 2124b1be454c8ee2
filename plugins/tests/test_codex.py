"""Real Codex with the plugin. Only the model is scripted."""

from plugins.tests.scenes import FACTS, MEMORY, PROBE_LEAD, kill_ours, verified
from tests.support.desk import is_running
from tests.support.model_server import Reply, call, responses
from tests.support.processes import until
from tests.support.scripts import agents, in_turn
from tests.workers.test_second_opinion import probe_about

FULL = 200_000  # input tokens that make Codex compact


def shell(line, **more):
    return Reply(calls=[("exec_command", {"cmd": line, "login": False})], **more)


def with_namespace(make_item):
    """A model names an MCP server apart from its tool, which a scripted call has no field for."""

    def make(kind, prefix, **fields):
        namespace, _, name = fields.get("name", "").rpartition("__")
        return make_item(
            kind, prefix, **fields | ({"namespace": namespace, "name": name} if namespace else {})
        )

    return make


def memory_in(request):
    """Codex keeps the user's messages itself, so facts count only where they are in our own text."""
    [text] = [turn.text for turn in request.turns if MEMORY in turn.text]
    return text


def test_facts_survive_a_compaction_in_mid_run_and_a_resume(desk, codex, monkeypatch):
    monkeypatch.setattr(responses, "_item", with_namespace(responses._item))  # noqa: SLF001
    servers = []

    def search(_):
        servers.extend(codex.ours())
        return call("mcp__contemplator__conversation_search", query="needle")

    noting = call("mcp__contemplator__remember", text="The build needs libfoo.")
    steps = shell("echo the needle is in drawer $((6*7)); seq 2000"), shell("echo two", input_tokens=FULL)
    desk.script(agent=in_turn(*steps, Reply("Codex's own summary."), search, noting, Reply("Done.")))
    thread = codex.say(" ".join(FACTS))
    *_, after, searched, noted = desk.agent_requests()
    assert "\n1000\n" not in after.text
    assert [fact for fact in FACTS if fact not in memory_in(after)] == []
    assert "drawer 42" in searched.last
    assert "Stored as your note" in noted.last
    assert desk.client.project(desk.project).search("libfoo")
    problems = [event["item"]["message"] for event in codex.events if "message" in event.get("item", {})]
    assert [problem for problem in problems if "contemplator" in problem] == []
    [server] = servers
    until(lambda: not is_running(server), what="the server's end")

    assert codex.say("Go on.", "resume", thread) == thread
    assert memory_in(desk.agent_requests()[-1]) == memory_in(after)
    assert verified(desk, thread) == 1
    assert desk.client.session(thread).search_conversation("Go on")


def test_a_probe_arrives_once_and_adds_no_turn_and_a_killed_server_stops_nothing(desk, codex):
    background = desk.other_model
    background.use(agents(contemplator=in_turn(probe_about("alpha", "PROBE"), call("no_intervention"))))
    codex.settings(model=background.name, observe_after_tokens=1)

    def when_raised(_):
        until(lambda: any(desk.client.session(name).probes() for name in desk.client.sessions()[:1]))
        return shell("true")

    def killing(_):
        kill_ours(codex)
        return shell("echo after the kill")

    desk.script(agent=in_turn(shell("true"), when_raised, killing, Reply("Done.")))
    thread = codex.say("alpha")
    codex.say("More.", "resume", thread)
    session = desk.client.session(thread)
    assert [request.text.count("PROBE") for request in desk.agent_requests()] == [0, 0, 1, 1, 1]
    assert [probe.delivered for probe in session.probes()] == [True]
    assert session.search_conversation("after the kill")
    session.wait(30)
    assert not any(PROBE_LEAD in request.text for request in background.requests("observer"))
