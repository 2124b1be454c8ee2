"""The commands, as processes, on the embedded runtime."""

import json
import os
import re

import pytest

from tests.support.model_server import error
from tests.support.processes import command, free_port
from tests.support.scripts import agents, observe_one_in_five
from tests.support.sessions import pi_facts, pi_file, pi_message


def test_a_session_goes_in_and_every_read_command_answers(env, tmp_path):
    folder = tmp_path / "pi/sessions/--project--"
    folder.mkdir(parents=True)
    os.utime(pi_file(folder / "old.jsonl", pi_facts(1), id="older"), (0, 0))
    pi_file(folder / "new.jsonl", pi_facts(3), id="newer")

    def run(*arguments):
        return command(*arguments, env=env).stdout

    memory = run("ingest")
    assert "user: FACT_002 is 7002." in memory
    assert (
        run("view", "last")
        == run("view", "ne")
        == json.loads(run("view", "newer", "--json"))["text"]
        == memory
    )
    assert [row["id"] for row in json.loads(run("sessions", "--json"))] == ["newer"]
    assert re.search(r"Observer +no model", run("status", "last"))
    hit = json.loads(run("search", "last", "7001", "--json", "--limit", "1"))[0]
    assert run("search", "last", "7001", "--conversation").startswith("[00000002] ")
    assert "entry 00000002" in run("recall", "last", hit["id"])
    assert "(retracted)" in run("forget", "last", hit["id"])
    assert "7001" not in run("view", "last")
    assert json.loads(run("events", "last").splitlines()[-1]) == {
        "type": "memory_retracted",
        "v": 1,
        "id": hit["id"],
    }
    assert "error" not in run("doctor")


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (["ingest"], {}, "no Pi session under"),
        (["ingest", "missing.jsonl"], {}, "No such file"),
        (["ingest", __file__], {}, "not a Pi session"),
        (["view", "nope"], {}, "no session 'nope'"),
        (["view"], {}, "SESSION"),
        (["sessions"], {"CONTEMPLATOR_REDIS_URL": f"redis://127.0.0.1:{free_port()}"}, "cannot reach Redis"),
        (["sessions"], {"CONTEMPLATOR_REDIS_URL": "localhost"}, "Redis URL is not valid"),
        (["sessions"], {"CONTEMPLATOR_HOME": __file__}, "data folder"),
    ],
    ids=range(8),
)
def test_a_mistake_gets_one_line_and_a_failure_code(env, arguments, settings, cause):
    done = command(*arguments, env=env | settings, check=False)
    assert done.returncode != 0
    assert done.stdout == ""
    assert re.fullmatch(f"error: .*{cause}.*\n", done.stderr)


def test_credentials_never_reach_the_disk_nor_escapes_the_terminal(env, tmp_path):
    secret = "sk-ant-api03-" + "Zq9" * 12
    file = pi_file(tmp_path / "s.jsonl", [pi_message("a", None, "user", f"use {secret} MARKER \x1b]0;x\x07")])
    command("ingest", file, env=env)
    stored = b"".join(path.read_bytes() for path in (tmp_path / "home").rglob("*") if path.is_file())
    assert b"MARKER" in stored
    assert secret.encode() not in stored
    assert "\x1b" not in command("recall", "last", "a", env=env).stdout


def test_a_wrong_key_is_named_and_running_again_with_the_right_one_works(env, tmp_path, models):
    def guarded(request):
        key = request.headers["authorization"]
        return agents()(request) if key == "Bearer right-key" else error(401, f"Incorrect API key: {key[7:]}")

    model, file = models.add(guarded), pi_file(tmp_path / "s.jsonl", pi_facts(2))
    env = env | {"CONTEMPLATOR_API_BASE": models.url}
    first = command("ingest", file, "--model", model.name, env=env | {"OPENAI_API_KEY": "mistyped-key"})
    assert re.search("warning: the observer failed: the API key .* is wrong", first.stderr)
    assert "mistyped-key" not in first.stderr + command("events", "last", env=env).stdout
    assert "user: FACT_001" in first.stdout
    second = command("ingest", file, "--model", model.name, env=env | {"OPENAI_API_KEY": "right-key"})
    assert "user: Noted: FACT_001" in second.stdout
    assert "warning" not in second.stderr


def test_an_unknown_model_is_named(env, tmp_path):
    done = command("ingest", pi_file(tmp_path / "s.jsonl", pi_facts(1)), "--model", "nonesuch", env=env)
    assert "unknown model nonesuch" in done.stderr


def test_doctor_names_a_missing_key_and_a_forgetful_server(env, redis_server):
    settings = {"CONTEMPLATOR_MODEL": "anthropic/claude-x", "CONTEMPLATOR_REDIS_URL": redis_server.url}
    report = command("doctor", env=env | settings).stdout
    assert "set ANTHROPIC_API_KEY" in report
    assert "append-only file is off" in report


@pytest.mark.parametrize(
    ("provider", "name"), [("openai", "large-session"), ("anthropic", "before-compaction")]
)
def test_real_sessions_are_observed_in_both_wire_formats(env, data, models, provider, name):
    model = models.add(agents(observer=observe_one_in_five))
    env = env | {"CONTEMPLATOR_API_BASE": models.url if provider == "openai" else models.root}
    done = command("ingest", data / f"pi-sessions/{name}.jsonl", "--model", f"{provider}/{model.id}", env=env)
    assert {request.path for request in model.requests()} == {
        "/v1/messages" if provider == "anthropic" else "/v1/chat/completions"
    }
    assert "warning" not in done.stderr
    assert json.loads(command("status", "last", "--json", env=env).stdout)["backlog"]["entries"] == 0


def test_the_digest_of_a_real_session_is_small_whole_traceable_and_the_same_anywhere(env, data, client):
    file = data / "pi-sessions/large-session.jsonl"
    session = client.ingest(file)
    view = session.render()
    elsewhere = {"TZ": "Asia/Kathmandu", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert command("ingest", file, env=env | elsewhere).stdout == view
    messages = [json.loads(line).get("message", {}) for line in file.read_text().split("\n") if line]
    blocks = [(message["role"], block) for message in messages for block in message.get("content", [])]
    assert (
        len(view)
        <= sum(len(block.get("text") or json.dumps(block.get("arguments"))) for _, block in blocks) / 4
    )
    assert all(" ".join(block["text"].split()) in view for role, block in blocks if role == "user")
    assert all(session.recall(id).sources for id in re.findall(r"\[([0-9a-f]{12})\]", view))
