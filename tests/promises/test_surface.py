"""What a release has offered keeps working, and the manual names it."""

import os
import re

import pytest

from tests.promises import stored, surface
from tests.support.processes import ROOT, environment

SURFACE = stored.GOLDEN / "surface.txt"


@pytest.fixture(scope="module")
def offered(tmp_path_factory, redis_server):
    folder = tmp_path_factory.mktemp("surface")
    wanted = environment(folder, archive_dir=folder / "archive")
    with pytest.MonkeyPatch.context() as patch:
        for name in os.environ.keys() - wanted.keys():
            patch.delenv(name)
        for name, value in wanted.items():
            patch.setenv(name, value)
        patch.chdir(folder)
        return surface.whole(lambda: stored.use_an_empty_store(patch, redis_server))


def test_no_promise_is_broken_and_each_new_one_is_made_on_purpose(offered):
    promised = set(SURFACE.read_text("utf-8").splitlines())
    if os.environ.get("PIN_SURFACE"):
        promised = surface.repinned(promised, offered)
        SURFACE.write_text("".join(f"{line}\n" for line in sorted(promised)), "utf-8")
    assert surface.broken(promised, offered) == [], "broken; `make surface` pins a setting's new default"
    assert sorted(offered - promised) == [], "nothing is broken: `make surface` promises these too, for good"


@pytest.mark.parametrize(
    ("later", "is_broken"),
    [
        (lambda path, limit=8, *, cap=None, format=None: 0, False),
        (lambda path, limit=8, cap=None: 0, False),
        (lambda path=".", limit=8, *, cap=None: 0, False),
        (lambda path, limit=8: 0, True),
        (lambda path, cap=None, limit=8: 0, True),
        (lambda path, *, limit=8, cap=None: 0, True),
        (lambda file, limit=8, *, cap=None: 0, True),
        (lambda path, limit=9, *, cap=None: 0, True),
        (lambda path, limit=8, *, cap=None, format: 0, True),
    ],
)
def test_a_signature_may_only_grow_and_pinning_hides_no_break(later, is_broken):
    promised = set(surface.of_function("python f", lambda path, limit=8, *, cap=None: 0))
    now = set(surface.of_function("python f", later))
    assert bool(surface.broken(promised, now)) == is_broken
    assert bool(surface.broken(surface.repinned(promised, now), now)) == is_broken


def test_a_settings_default_changes_only_by_pinning_it_again():
    promised, now = ({"setting a", f"setting a: it defaults to {value}"} for value in (1, 2))
    assert surface.broken(promised, now) == ["setting a: it defaults to 1"]
    assert surface.repinned(promised, now) == now


def test_every_json_output_is_pinned(offered):
    with_json = {line.split()[1].rstrip(":") for line in offered if line.endswith(": takes --json")}
    pinned = {line.split()[1].rstrip(":") for line in offered if line.startswith("json ")}
    assert with_json - pinned == {"events"}  # it prints the events themselves


@pytest.mark.parametrize(
    ("line", "written", "pages"),
    [
        (r"command (\S+)", r"{}( .*)?", ["commands"]),
        (r"setting (\w+)", r"{}", ["settings", "operations", "project-memory", "reminders"]),
        (r"bridge (?:command )?(\S+)", r"{}", ["bridge"]),
        (r"bridge tool (\w+)", r"{}( .*|\(.*)?", ["pi"]),
        (r"event (\w+)", r"{}", ["events"]),
        (r"python (\w+)", r"{}(\(.*)?", ["python"]),
        (r"python (?:Client|Session|Project)\.(\w+): .*", r"{}\(.*", ["python"]),
    ],
    ids=["commands", "settings", "bridge", "tools", "events", "classes", "methods"],
)
def test_the_manual_names_each_thing_as_code_on_its_own_page(offered, line, written, pages):
    text = "\n".join((ROOT / "docs" / f"{page}.md").read_text("utf-8") for page in pages)
    spans = re.findall(r"`([^`]+)`", re.sub(r"^```.*?^```", "", text, flags=re.M | re.S))
    names = {found[1] for found in map(re.compile(line).fullmatch, offered) if found}
    assert names
    assert {
        name for name in names if not any(re.fullmatch(written.format(name), span) for span in spans)
    } == set()
