"""The manual's examples run."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from contemplator import config
from tests.support.processes import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def having(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language)], ids=lambda page: page.name
    )


@pytest.fixture
def run(tmp_path, env):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    env = env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"}

    def run(*command, **options):
        done = subprocess.run(
            command, cwd=tmp_path, env=env, capture_output=True, encoding="utf-8", **options
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@having("python")
def test_the_python_examples_run(page, run):
    for code in blocks(page, "python"):
        assert run(sys.executable, "-c", code)


@having("console")
def test_the_commands_print_what_is_shown(page, run):
    """In a `console` block, each line of output must be among the command's."""
    for block in blocks(page, "console"):
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
            printed = run("sh", "-c", command)
            assert [line for line in shown.splitlines() if line.removesuffix("…") not in printed] == []


@having("(?:toml|json)")
def test_the_settings_examples_are_valid(page):
    problems = []
    for text in blocks(page, "toml"):
        config.check(tomllib.loads(text), page.name, problems)
    for text in blocks(page, "json"):
        config.check(json.loads(text).get(config.PI_KEY, {}), page.name, problems)
    assert problems == []


def test_the_bridge_example_is_answered(run):
    [lines] = blocks(ROOT / "docs/bridge.md", "jsonl")
    answers = [json.loads(line) for line in run("contemplator", "bridge", input=lines).splitlines()]
    assert (
        "Never touch prod." in next(answer for answer in answers if answer.get("id") == 3)["result"]["text"]
    )


def test_the_demo_tells_the_whole_story(run):
    assert re.search(
        r"◆ probe .*# Memory of this session.*Source entry", run(sys.executable, "examples/demo.py"), re.S
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
