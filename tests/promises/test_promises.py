"""What a release has offered keeps working, and what it has stored still opens."""

import dataclasses
import inspect
import json
import os
import re

import pytest
import typer

import contemplator
from contemplator.cli import app
from contemplator.core.settings import Settings
from contemplator.hosts.bridge import commands, protocol, tools
from contemplator.hosts.bridge.server import Bridge
from contemplator.replay import source
from contemplator.replay.verify import verify
from contemplator_events import codec
from tests.support.processes import ROOT, command

GOLDEN = sorted((ROOT / "tests/golden").glob("format-*.jsonl"))
SURFACE = ROOT / "tests/golden/surface.txt"


def python_surface():
    def signature(function):
        parameters = inspect.signature(function).parameters.values()
        bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
        return str(inspect.Signature(bare))

    for name in contemplator.__all__:
        thing = getattr(contemplator, name)
        if inspect.isfunction(thing):
            yield f"python {name}{signature(thing)}"
            continue
        yield f"python {name}"
        fields = (
            [field.name for field in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
        )
        yield from (f"python {name}.{field}" for field in fields or getattr(thing, "model_fields", ()))
        methods = (
            (key, value) for key, value in vars(thing).items() if inspect.isfunction(value) and key[0] != "_"
        )
        yield from (
            f"python {name}.{key}{signature(value)}" for key, value in methods if not key.startswith("model_")
        )


def surface():
    yield from python_surface()
    for name, found in typer.main.get_command(app).commands.items():
        yield f"command {name}"
        for parameter in found.params:
            yield from (f"command {name} {option}" for option in parameter.opts)
    yield from (f"setting {name}" for name in Settings.model_fields)
    yield from (f"bridge {method}" for method in Bridge(None).handlers())
    for params in protocol.Params.__subclasses__():
        yield from (f"bridge {params.__name__}.{field.alias}" for field in params.model_fields.values())
    yield from (f"bridge command {name}" for name in commands.COMMANDS)
    yield from (f"bridge tool {name}" for name in tools.TOOLS)
    for name, event in codec.TYPES.items():
        yield from (f"event {name}.{field}" for field in event.model_fields)


def test_the_public_surface_only_grows_and_only_on_purpose():
    now, promised = set(surface()), set(SURFACE.read_text().splitlines())
    assert promised - now == set(), "these were promised"
    if os.environ.get("ADD_TO_SURFACE"):
        SURFACE.write_text("".join(f"{line}\n" for line in sorted(now)))
    assert now - promised == set(), "to promise these for good, run this test with ADD_TO_SURFACE=1"


def test_the_golden_logs_hold_every_type_of_event():
    assert {
        json.loads(line).get("type") for file in GOLDEN for line in file.read_bytes().splitlines()
    } >= set(codec.TYPES)


@pytest.mark.parametrize("file", GOLDEN, ids=lambda file: file.stem)
def test_a_golden_log_opens_whole(file, env):
    expected = json.loads(file.with_suffix(".expected.json").read_text("utf-8"))
    command("import", file, env=env)
    with contemplator.connect() as client:
        session = client.session("golden")
        assert [[memory.id, memory.state, memory.text] for memory in session.memories()] == expected[
            "memories"
        ]
        assert [[probe.id, probe.state] for probe in session.probes()] == expected["probes"]
        project = client._project_at("/project")
        assert sorted([note.id, note.kind, note.text] for note in project.notes()) == expected["notes"]
    assert [check.failed for check in verify(source.from_file(file))] == [False]


def manual():
    return "\n".join(path.read_text("utf-8") for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")))


def test_the_manual_names_every_command_setting_method_and_event():
    text = manual()
    names = [
        *typer.main.get_command(app).commands,
        *Settings.model_fields,
        *Bridge(None).handlers(),
        *codec.TYPES,
    ]
    assert [name for name in (*names, *contemplator.__all__) if not re.search(rf"[` .]{name}\b", text)] == []
