"""The extension in real Pi: its time on Pi's thread, and what it adds to Pi's file."""

import json
import random
import tempfile
from collections import Counter
from itertools import cycle, islice, pairwise
from pathlib import Path

import contemplator
from benchmarks import generated, repeated
from benchmarks.processes import await_builder
from benchmarks.table import Row, print_table, without_data
from tests.support.desk import Desk
from tests.support.model_server import ModelServer, Reply, call
from tests.support.pi import pi_environment
from tests.support.processes import DATA, ROOT, Worker, environment, until
from tests.support.scripts import in_turn, observe_one_in_five
from tests.support.sessions import Chat, pi_text

TURNS = 40
_COST = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite", "total"), 0)
_REPLY = {"api": "openai-completions", "provider": "mock", "model": "m", "stopReason": "toolUse"}
_REPLY["usage"] = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite", "totalTokens"), 0) | {
    "cost": _COST
}


def rows():
    if not DATA.is_dir():
        return [without_data("The extension")]
    models, times, sizes = ModelServer(), [], None
    for size in generated.SIZES:
        with generated.durable_redis() as server, tempfile.TemporaryDirectory() as name:
            env = pi_environment(environment(Path(name), redis_url=server.url, daily_token_budget=0))
            if not env:
                return [Row("The extension", "not measured: Pi is not installed")]
            worker = Worker(server.folder, redis_url=server.url, daily_token_budget=0)
            with contemplator.connect(server.url) as client:
                desk = Desk(Path(name), env, models, client)
                try:
                    file = _session_file(desk, size)
                    if size == 10_000:
                        sizes = _observe_all(desk, file)
                        observing = _profile(desk, file, "buffered")
                    times.append(_profile(desk, file, "blocking"))
                finally:
                    desk.clear()
                    worker.kill()
                    await_builder(Path(name))
    models.close()
    ours, pis = (" / ".join(f"{time[side]:.3g}" for time in times) + " ms" for side in (0, 1))
    is_flat = all(large[0] <= 2 * small[0] for small, large in pairwise(times))
    share = observing[0] / observing[1]
    return [
        Row(
            "The extension's time on Pi's thread, per turn, with the observer idle (`blocking` mode)",
            ours,
            f"Pi's own {pis}",
            "twice the size before, 5%",
            is_flat and all(time[0] < 0.05 * time[1] for time in times),
        ),
        Row(
            "The same at 10,000 entries, with the observer at work",
            f"{observing[0]:.3g} ms; {share:.1%}",
            f"Pi's own {observing[1]:.3g} ms",
            "5%",
            share < 0.05,
        ),
        Row(
            "Pi's file over its conversation, 10,000 entries",
            f"{sizes:.2f}",
            "the original 3.0",
            "1.3",
            sizes <= 1.3,
        ),
    ]


def _session_file(desk, size):
    """A long session of real text that has just been compacted."""
    chat, rng = Chat(), random.Random(size)
    real = [entry for entry, _ in repeated.originals() if entry.role in ("user", "assistant", "tool")]
    for entry in islice(cycle(real), size - 2):
        calls = [
            contemplator.ToolCall(id=each.id, name=each.name, arguments=each.arguments)
            for each in entry.calls
        ]
        chat.add(entry.role, entry.text, calls=calls, call_id=entry.call_id, tool=entry.tool)
    chat.user("Is that all?").agent("It is.")
    ids = {entry.id: f"{number:08x}" for number, entry in enumerate(chat.entries)}
    entries = [
        {
            "type": "message",
            "id": ids[entry.id],
            "parentId": ids.get(entry.parent),
            "timestamp": entry.time.isoformat(),
        }
        | {"message": _message(entry) | {"timestamp": 0}}
        for entry in chat.entries
    ]
    compaction = {
        "type": "compaction",
        "id": "c0",
        "parentId": entries[-1]["id"],
        "timestamp": entries[-1]["timestamp"],
    }
    compaction |= {
        "summary": generated.words(rng, 8000),
        "firstKeptEntryId": entries[-2]["id"],
        "tokensBefore": 0,
    }
    file = desk.folder / "session.jsonl"
    file.write_text(pi_text([*entries, compaction], id=f"generated-{size}", cwd=str(desk.project)))
    return file


def _message(entry):
    content = [{"type": "text", "text": entry.text}]
    if entry.role == "tool":
        return {
            "role": "toolResult",
            "toolCallId": entry.call_id,
            "toolName": entry.tool,
            "content": content,
            "isError": False,
        }
    content += [{"type": "toolCall", **asked.model_dump()} for asked in entry.calls]
    return {"role": entry.role, "content": content} | (_REPLY if entry.role == "assistant" else {})


def _observe_all(desk, file):
    """Through the relay, in chunks of the size that a live session has. Returns the file over its conversation."""
    desk.script(observer=observe_one_in_five)
    desk.settings(observerChunkMaxTokens=10_000, quitSeconds=60)
    pi = desk.start("--session", file)
    session = desk.session(pi)
    until(lambda: (status := session.status())["entries"] and status["backlog"]["tokens"] < 10_000, 600)
    pi.quit()
    sizes = Counter()
    for entry in map(json.loads, file.read_text().splitlines()):
        entry.pop("summary", None)
        sizes[entry["type"]] += len(json.dumps(entry, separators=(",", ":")))
    return sizes.total() / sizes["message"]


def _profile(desk, file, observer_mode):
    """Milliseconds a turn with one of our files on the stack, and all of Pi's others."""
    rng = random.Random(0)
    steps = [call("bash", command=f"echo {generated.words(rng, 250)}") for _ in range(TURNS - 1)]
    desk.script(agent=in_turn(Reply("Ready."), *steps, Reply("Done.")), observer=observe_one_in_five)
    desk.settings(observerMode=observer_mode)
    pi = desk.start("--session", file, "-e", Path(__file__).with_name("profiler.ts"))
    until(lambda: "Entries" in pi.command("/om:status") and "running" not in pi.command("/om:status"), 600)
    pi.prompt("Warm up.")
    pi.command("/profile")
    pi.prompt("Go.")
    pi.command(f"/profile {desk.folder / 'profile.json'}")
    pi.kill()
    profile = json.loads((desk.folder / "profile.json").read_text())
    nodes, owner = {node["id"]: node for node in profile["nodes"]}, {}
    stack = [(profile["nodes"][0], "pi")]
    while stack:
        node, above = stack.pop()
        frame = node["callFrame"]
        is_ours = f"{ROOT}/pi/" in frame["url"] and "node_modules" not in frame["url"]
        is_nobodys = frame["functionName"] in ("(idle)", "(program)") or "inspector" in frame["url"]
        owner[node["id"]] = "ours" if is_ours else "nobody" if is_nobodys else above
        stack += [(nodes[child], owner[node["id"]]) for child in node.get("children", [])]
    spent = Counter()
    for sample, microseconds in zip(profile["samples"], profile["timeDeltas"], strict=True):
        spent[owner[sample]] += microseconds
    return spent["ours"] / 1000 / TURNS, spent["pi"] / 1000 / TURNS


if __name__ == "__main__":
    print_table(rows())
