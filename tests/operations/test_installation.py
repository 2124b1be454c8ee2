"""The first install and the uninstall, in a scratch home. A script stands in for uv, so nothing is downloaded."""

import json
import os
import pty
import shutil
import subprocess
import sys

import pytest

from contemplator.runtime import embedded
from contemplator.runtime.home import Home
from tests.support.processes import ROOT, command

# Its "Python" prints how it was called.
UV = """#!/bin/sh
echo "$@" >> "$HOME/uv-calls"
if [ "$1" = venv ]; then
    mkdir -p "$4/bin" "$4/lib/python3.12/site-packages"
    printf '#!/bin/sh\\necho "ran $*"\\n' > "$4/bin/python"
    chmod +x "$4/bin/python"
else
    until [ -e "$HOME/seen" ]; do sleep 0.02; done
    [ ! -e "$HOME/offline" ]
fi
"""


class User:
    """A home folder, with a copy of the package."""

    def __init__(self, folder):
        self.home, self.package, self.tools = folder / "my home", folder / "package", folder / "tools"
        self.cache = self.home / ".cache/contemplator"
        for made in (self.home, self.package / "pi", self.tools):
            made.mkdir(parents=True)
        shutil.copy(ROOT / "pi/bootstrap.py", self.package / "pi")
        (self.package / "requirements.lock").write_text("one")
        for name in ("mkdir", "chmod", "sleep"):
            (self.tools / name).symlink_to(shutil.which(name))
        (self.tools / "uv").write_text(UV)
        (self.tools / "uv").chmod(0o755)
        self.env = {"HOME": str(self.home), "PATH": f"{self.tools}:{self.home}/.local/bin"}

    def start(self, minor=sys.version_info.minor):
        """The lines of one start, by a Python that claims this version."""
        script = self.package / "pi/bootstrap.py"
        claim = f"sys.version_info = collections.namedtuple('Version', 'major minor')(3, {minor})"
        source = (ROOT / "pi/bootstrap.py").read_text()
        script.write_text(source.replace("\nPACKAGE =", f"\nimport collections\n{claim}\nPACKAGE =", 1))
        lines = []
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([sys.executable, "-I", script], env=self.env, text=True, **pipes) as process:
            for line in process.stdout:
                lines.append("{method}: {params[text]}".format(**json.loads(line)) if "{" in line else line)
                if "step 2" in line:
                    (self.home / "seen").touch()
        return lines


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


def test_the_first_install_shows_its_steps_and_puts_the_command_on_the_path(user):
    *notices, bridge = user.start()
    assert any(text.startswith("installing: installing, step 2 of 3") for text in notices)
    assert "is on your PATH" in notices[-1]
    assert bridge == "ran -I -m contemplator bridge\n"
    assert subprocess.check_output(["contemplator", "why"], env=user.env) == b"ran -I -m contemplator why\n"
    assert user.start() == [bridge]


def test_another_command_of_that_name_is_left_alone_and_the_user_is_told_how_to_reach_ours(user):
    theirs = user.home / ".local/bin/contemplator"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("theirs")
    assert f"add {user.cache} to your PATH" in user.start()[-2]
    assert theirs.read_text() == "theirs"


def test_an_old_python_has_uv_get_a_newer_one_or_else_says_what_it_needs(user):
    assert user.start(minor=9)[-1].startswith("ran")
    assert "venv --python >=3.11,<3.15" in (user.home / "uv-calls").read_text()
    shutil.rmtree(user.cache)
    (user.tools / "uv").unlink()
    assert user.start(minor=9)[-1].startswith("unusable: it needs Python 3.11 or newer")


def test_a_failed_build_names_its_log_and_the_next_start_tries_again(user):
    (user.home / "offline").touch()
    assert str(user.cache / "install.log") in user.start()[-1]
    (user.home / "offline").unlink()
    assert user.start()[-1].startswith("ran")


def test_an_update_removes_the_environments_that_nothing_uses(user, tmp_path):
    user.start()
    first = next(user.cache.glob("env-*/"))
    for name, package in {"env-used-1": tmp_path, "env-orphan-1": tmp_path / "gone"}.items():
        shutil.copytree(first, user.cache / name)
        next((user.cache / name).glob("**/*.pth")).write_text(f"{package}\n")
    (user.package / "requirements.lock").write_text("two")
    user.start()
    second = (user.home / ".local/bin/contemplator").resolve().parents[1]
    assert second != first
    assert {path.name for path in user.cache.glob("env-*")} == {
        second.name,
        f"{second.name}.lock",
        "env-used-1",
    }


def test_uninstall_lists_and_asks_and_then_leaves_nothing(user):
    user.start()
    data = user.home / ("Library/Application Support" if sys.platform == "darwin" else ".local/share")
    home, link = Home(data / "contemplator"), user.home / ".local/bin/contemplator"

    def answer(text):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, text)
        try:
            return command("uninstall", env=user.env, stdin=terminal, check=False)
        finally:
            os.close(keyboard)
            os.close(terminal)

    try:
        command("sessions", env=user.env)
        waiting = user.home / ".pi/agent/contemplator-waiting"
        waiting.mkdir(parents=True)
        locks = [home.lock(name) for name in embedded.running(home)]
        assert "add --yes" in command("uninstall", env=user.env, input="y\n", check=False).stderr
        declined = answer(b"n\n")
        for path in (home.path, user.cache, link, waiting):
            assert str(path) in declined.stdout
            assert path.exists()
        assert answer(b"y\n").returncode == 0
        assert not any(map(os.path.lexists, (home.path, user.cache, link, waiting)))
        assert [lock.holder() for lock in locks] == [None, None]
    finally:
        embedded.stop(home)


def test_uninstall_takes_only_our_own_from_a_folder_that_the_user_chose(user, tmp_path):
    chosen = tmp_path / "home"
    env = user.env | {"CONTEMPLATOR_HOME": str(chosen)}
    user.start()
    command("sessions", env=env)
    (chosen / "thesis.txt").write_text("mine")
    command("uninstall", "--yes", "--keep-data", env=env)
    assert ((chosen / "redis").exists(), user.cache.exists()) == (True, False)
    command("uninstall", "--yes", env=env)
    assert [path.name for path in chosen.iterdir()] == ["thesis.txt"]
