"""The public surface as lines of `owner` or `owner: fact`, each of which stays true as the surface grows."""

import ast
import dataclasses
import inspect
import json
import re
from pathlib import Path

import typer

import contemplator
from contemplator.cli import app
from contemplator.core.settings import Settings
from contemplator_events import codec
from tests.golden.expected import cli_json, events, json_lines
from tests.golden.wire import bridge
from tests.promises import stored

RELEASE = stored.GOLDEN / "release-1"
REQUIRED = " is required"
NO_SUCH_METHOD, INVALID_PARAMS = -32601, -32602
# What lies under these keys is a user's or a model's data, or an event, and no key of ours.
DATA_KEYS = {"arguments", "parameters", "settings", "values", "mirror", "kinds", "streams"}
# These map a day, an id or a model's name to keys of ours.
COST_TABLES = {".days", ".folders", ".models", ".projects"}


def broken(promised, now):
    """The promises that no longer hold. A requirement may go, but none may come to an old owner."""
    gone = {line for line in promised - now if not line.endswith(REQUIRED)}
    demanded = {
        line for line in now - promised if line.endswith(REQUIRED) and line.split(": ")[0] in promised
    }
    return sorted(gone | demanded)


def repinned(promised, now):
    """Only a setting's default, or a requirement that has gone, is ever taken out."""
    replaceable = re.compile(rf"setting .* defaults to .*|.*{REQUIRED}")
    kept = {line for line in promised if not replaceable.fullmatch(line)}
    return kept | (now - set(broken(promised, now)))


def of_function(owner, function):
    yield owner
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for position, each in enumerate(parameters, 1):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{owner}: takes {each.kind.description} arguments"
            continue
        if each.kind != each.KEYWORD_ONLY:
            yield f"{owner}: {each.name} is argument {position}"
        if each.kind != each.POSITIONAL_ONLY:
            yield f"{owner}: {each.name} is a keyword"
        is_required = each.default is each.empty
        yield f"{owner}: {each.name}" + (REQUIRED if is_required else f" defaults to {each.default!r}")


def of_python(*instances):
    """The instances show the attributes that their classes do not declare."""
    for name in contemplator.__all__:
        thing, owner = getattr(contemplator, name), f"python {name}"
        if inspect.isfunction(thing):
            yield from of_function(owner, thing)
            continue
        yield owner
        if issubclass(thing, Exception):
            bases = (base.__name__ for base in thing.__mro__[1:])
            public = {*contemplator.__all__, "ValueError", "LookupError", "ConnectionError", "TimeoutError"}
            yield from (f"{owner}: is a {base}" for base in bases if base in public)
        elif dataclasses.is_dataclass(thing):
            yield from (f"{owner}.{field.name}" for field in dataclasses.fields(thing))
        for key, field in getattr(thing, "model_fields", {}).items():  # callers make these, by keyword
            yield f"{owner}.{key}"
            yield f"{owner}: {key}" + (REQUIRED if field.is_required() else f" defaults to {field.default!r}")
        ours = (base for base in thing.__mro__ if base.__module__.startswith("contemplator"))
        for key, value in (item for base in ours for item in vars(base).items()):
            if inspect.isfunction(value) and not key.startswith(("_", "model_")):
                yield from of_function(f"{owner}.{key}", getattr(thing, key))
    for instance in instances:
        names = (key for key in dir(instance) if key[0] != "_" and not callable(getattr(instance, key)))
        yield from (f"python {type(instance).__name__}.{key}" for key in names)


def of_commands():
    for name, command in typer.main.get_command(app).commands.items():
        yield (owner := f"command {name}")
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        for each in command.params:
            if each in arguments:
                label = f"argument {arguments.index(each) + 1}"
                yield f"{owner}: {label} is {each.name}" + (", repeated" if each.nargs == -1 else "")
            else:
                label = each.opts[0]
                yield from (f"{owner}: takes {option}" for option in each.opts)
            if each.required:
                yield f"{owner}: {label}{REQUIRED}"
            elif each.default is not None:
                yield f"{owner}: {label} defaults to {each.default!r}"


def of_schema(owner, schema, definitions, path=""):
    """Each field by its stored name, with its default and its choices, through nested records."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    yield from (f"{owner}: {path} may be {json.dumps(choice)}" for choice in schema.get("enum", ()))
    for inner in filter(None, [*schema.get("anyOf", ()), schema.get("items")]):
        yield from of_schema(owner, inner, definitions, path)
    for name, field in schema.get("properties", {}).items():
        if (inner := f"{path}.{name}".lstrip(".")) not in ("type", "v"):
            yield f"{owner}: has {inner}"
            if "default" in field:
                yield f"{owner}: {inner} defaults to {json.dumps(field['default'])}"
            yield from of_schema(owner, field, definitions, inner)


def of_events():
    for name, event in codec.TYPES.items():
        schema = event.model_json_schema()
        yield f"event {name}"
        yield from of_schema(f"event {name}", schema, schema.get("$defs", {}))


def of_settings():
    schema = Settings.model_json_schema()
    for name, field in schema["properties"].items():
        yield f"setting {name}"
        if "default" in field:
            yield f"setting {name}: it defaults to {json.dumps(field['default'])}"
        yield from of_schema(f"setting {name}", field, schema["$defs"], "it")


def of_keys(owner, value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from of_keys(owner, item, f"{path}[]")
    elif isinstance(value, dict):
        for name, item in value.items():
            key = "*" if path in COST_TABLES else name
            yield f"{owner}: gives {path}.{key}"
            if key not in DATA_KEYS:
                yield from of_keys(owner, item, f"{path}.{key}")


def of_json_outputs(client, sessions):
    """Each `--json`, on the first release's sessions. The last ones change them."""
    main, fork, failing = (sessions[name]["id"] for name in ("main", "fork", "failing"))
    first = {memory["kind"]: id for id, memory in reversed(sessions["main"]["memories"].items())}
    replaced, newer = next(
        (memory["supersedes"][0], id)
        for id, memory in sessions["main"]["memories"].items()
        if memory["supersedes"]
    )
    entry = next(id for id, (role, _) in sessions["main"]["entries"].items() if role == "user")
    note = next(note.id for note in client.project(".").notes() if note.kind == "scene")
    for name in (main, failing):
        yield from of_keys("python Session.status", client.session(name).status())
    for form, *ids in [
        ("sessions",), ("doctor",), ("status ID", main), ("status ID", failing), ("view ID", main),
        ("report ID", main), ("cost",),
        *((f"view ID {view}", main) for view in ("full", "probes", "reviews", "observer")),
        ("search ID pip", main), ("search ID pip --conversation", main),
        *(("recall ID ID", main, id) for id in (first["summary"], replaced, newer)),
        ("memory",), ("memory pip",), ("memory --recall ID", note),
        ("replay ID", main), ("replay ID --steps", main), ("replay ID --diff 20 200", main),
        ("replay ID --verify", main), ("replay ID --compaction 1", main),
        *(("why ID ID", main, id) for id in (first["summary"], entry, sessions["main"]["probes"][0][0])),
        ("inspect ID --no-open", main), ("failed",), ("retry ID", failing),
        ("rerun ID --model none", failing), ("archive ID", fork),
        ("redact semicolons --dry-run",), ("delete ID --yes", fork),
    ]:  # fmt: skip
        yield from of_keys(f"json {form}", cli_json(*form.replace("ID", "{}").format(*ids).split()))


def words_of_the_source():
    """Every string and function name of the library that could name a method, a command or a tool."""
    for file in Path(contemplator.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            word = node.value if isinstance(node, ast.Constant) else getattr(node, "name", None)
            if isinstance(word, str) and re.fullmatch(r"[a-z][\w-]{1,40}", word):
                yield word


def of_bridge_names(host):
    """The bridge is asked about each word, so this holds wherever its code lies."""
    words = sorted(set(words_of_the_source()))
    for word in words:
        if host.send(word, "no object").get("error", {}).get("code") != NO_SUCH_METHOD:
            yield f"bridge {word}"
    for kind in ("command", "tool"):
        unknown = host.send(kind, {"name": "UNKNOWN"})["error"]["message"]
        for word in words:
            refusal = host.send(kind, {"name": word}).get("error", {}).get("message")
            if refusal != unknown.replace("UNKNOWN", word):
                yield f"bridge {kind} {word}"


def of_bridge():
    """One conversation, which uses each method both with the least that it needs and with all that it takes."""

    def use(method, **params):
        owner = f"bridge {method}"
        for name in params:
            refusal = host.send(method, params | {name: [[]]}).get("error", {})
            if refusal.get("code") == INVALID_PARAMS:
                facts.append(f"{owner}: reads {name}")
        facts.extend(of_keys(owner, result := host.ask(method, **params)))
        return result

    def pi_file(name):
        return json_lines((RELEASE / "pi" / f"{name}.jsonl").read_text("utf-8"))

    facts, (header, *entries) = [], pi_file("main")
    before_a_probe = next(n for n, entry in enumerate(entries) if entry["type"] == "custom_message")
    asked = [entry["id"] for entry in entries if entry.get("message", {}).get("role") == "user"]
    reminder = {"id": "a", "on": "turn:start", "content": "Check first."}
    with bridge() as host:
        failing_header, *failing = pi_file("failing")
        use("initialize", protocol=1, header=failing_header)
        use("sync")
        use("sync", entries=failing, leaf=failing[-1]["id"])
        use(
            "initialize", protocol=1, header=header, file=None, cwd=str(Path.cwd()), trusted=True, subagent=False,
            settings={}, flags={"reminders": [reminder]},
        )  # fmt: skip
        use("sync", entries=entries[:before_a_probe], leaf=entries[before_a_probe - 1]["id"])
        use("sync", entries=entries[before_a_probe:], leaf=entries[-1]["id"], window=200_000, moves=1)
        use("ping")
        use("prompt")
        if "never pip" in use("prompt", text="Use uv or pip?", wantsSection=True)["relevant"]:
            facts.append("bridge prompt: reads text")
        use("compact", reason="threshold")
        use("compact", reason="agent")
        use("compact", reason="host", firstKept=asked[-1], focus="THE FOCUS")
        if any(event.get("focus") == "THE FOCUS" for event in events(header["id"])):
            facts.append("bridge compact: reads focus")
        use("summarizeBranch", left=asked[2])
        use("summarizeBranch", left=asked[2], shared=asked[1])
        use("checkTool", name="bash")
        use("checkTool", name="bash", arguments={"command": "ls"})
        use("tool", name="search_memories", arguments={"query": "pip"})
        for name in ("view", "settings", "reflect"):
            use("command", name=name)
        if "off" in use("command", name="settings", text="project_recall off")["text"]:
            facts.append("bridge command: reads text")
        use("prompt")
        facts.extend(of_keys("bridge notification update", host.updates))
        facts.extend(of_bridge_names(host))
        use("shutdown", reason="reload", seconds=0)
        use("shutdown")
    return facts


def whole(use_an_empty_store):
    """The current folder must be an empty one."""
    old = stored.read_json(RELEASE / "expected.json")
    facts = {*of_commands(), *of_settings(), *of_events()}
    for part in (
        lambda client: of_python(client, client.session("any"), client.project(".")),
        lambda client: of_json_outputs(client, old["sessions"]),
        lambda client: of_bridge(),
    ):
        use_an_empty_store()
        with contemplator.connect() as client:
            imported = stored.import_for(
                client.project("."), RELEASE / "export.jsonl", old["project"], Path.cwd()
            )
            facts |= {*of_keys("json import FILE", imported), *part(client)}
    return facts
