"""`make test-hosts` runs these. They borrow the main suite's Redis, worker, scripted model and desk."""

import shutil

import pytest

from plugins.tests.hosts import ClaudeCode, Codex
from tests.conftest import connect, desk, env, fleet, models, redis_server  # noqa: F401
from tests.support.processes import ROOT, until

PARTS = (".claude-plugin", ".codex-plugin", "plugins")


@pytest.fixture(scope="session", autouse=True)
def worker_is_up(fleet):  # noqa: F811
    until(lambda: "serves Redis" in fleet.log.read_text(), what="the worker")


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    """The plugins' own files. A host copies all that it is given, and a working folder is large."""
    folder = tmp_path_factory.mktemp("package")
    for part in PARTS:
        shutil.copytree(ROOT / part, folder / part, ignore=shutil.ignore_patterns("tests"))
    return folder


@pytest.fixture
def claude(desk, package):  # noqa: F811
    return ClaudeCode(desk, package)


@pytest.fixture
def codex(desk, package):  # noqa: F811
    return Codex(desk, package)
