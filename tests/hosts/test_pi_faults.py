"""Real Pi with the extension: installing it, and carrying on when our side fails."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.hosts.test_pi_memory import FACTS, FILLER, observed
from tests.support.desk import children, is_running
from tests.support.model_server import error
from tests.support.processes import ROOT, command, free_port, until

OURS = "# Memory of this session"


def talk(pi):
    for text in (FACTS[0], FILLER):
        pi.prompt(text)


def test_a_killed_bridge_is_restarted_with_one_warning(desk):
    pi = desk.start()
    pi.prompt(FACTS[1])
    [bridge] = children(pi.process.pid)
    os.kill(bridge, signal.SIGKILL)
    talk(pi)
    until(lambda: FACTS[0] in pi.command("/om:view"))
    assert FACTS[1] in pi.ask("compact")["summary"]
    assert len(pi.notices(level="warning")) == 1


def test_a_frozen_bridge_leaves_compaction_to_pi_and_catches_up(desk):
    pi = desk.start()
    pi.prompt(FACTS[1])
    [bridge] = children(pi.process.pid)
    os.kill(bridge, signal.SIGSTOP)
    try:
        talk(pi)
        assert OURS not in pi.ask("compact")["summary"]
    finally:
        os.kill(bridge, signal.SIGCONT)
    until(lambda: FACTS[0] in pi.command("/om:view"))
    assert len(pi.notices(level="warning")) == 1


def test_the_bridge_does_not_outlive_a_killed_pi(desk):
    pi = desk.start()
    pi.prompt(FACTS[0])
    [bridge] = children(pi.process.pid)
    pi.kill()
    until(lambda: not is_running(bridge))


def test_with_no_redis_pi_compacts_by_itself_and_warns_once(desk):
    pi = desk.start(CONTEMPLATOR_REDIS_URL=f"redis://127.0.0.1:{free_port()}")
    talk(pi)
    assert OURS not in pi.ask("compact")["summary"]
    pi.quit()
    [warning] = pi.notices(level="warning")
    assert "cannot reach Redis" in warning


def test_with_no_workers_the_digest_compacts_and_the_user_is_told_once(desk):
    pi = desk.start(CONTEMPLATOR_KEY_PREFIX="nobody-serves-this")
    talk(pi)
    assert FACTS[0] in pi.ask("compact")["summary"]
    until(lambda: pi.notices(level="warning"))
    pi.quit()
    assert ["no worker is serving" in warning for warning in pi.notices(level="warning")] == [True]


def test_with_no_python_pi_says_once_what_to_do(desk):
    (desk.folder / "bin").mkdir()
    (desk.folder / "bin/node").symlink_to(shutil.which("node", path=desk.env["PATH"]))
    done = desk.run("-e", ROOT, "-p", "Hello", "Again", PATH=str(desk.folder / "bin"))
    assert done.stdout == "Understood.\n"
    assert done.stderr.count("needs Python 3.11") == done.stderr.count("\n") == 1


def test_a_failing_model_is_named_once(desk):
    desk.script(observer=lambda _: error(401, "Your login has expired"))
    desk.settings(observeAfterTokens=1)
    pi = desk.start()
    talk(pi)
    [warning] = until(lambda: pi.notices(level="warning"))
    assert "Your login has expired" in warning


def test_a_deleted_data_folder_is_rebuilt_from_pis_file(desk):
    desk.settings(observeAfterTokens=1)
    pi = desk.start(CONTEMPLATOR_REDIS_URL="")
    talk(pi)
    until(lambda: pi.command("/om:view full").count("Noted:") == 4)
    paid = len(desk.model.requests("observer"))
    shutil.rmtree(desk.folder / "home")
    until(lambda: (desk.folder / "home/run/redis.sock").exists())
    until(lambda: pi.command("/om:view full").count("Noted:") == 4)
    assert f"Noted: {FACTS[0]}" in pi.ask("compact")["summary"]
    pi.quit()
    assert (
        f"Noted: {FACTS[0]}" in command("view", "last", env=desk.env | {"CONTEMPLATOR_REDIS_URL": ""}).stdout
    )
    assert len(desk.model.requests("observer")) == paid


def copy_of_the_tracked_files(target):
    listed = subprocess.check_output(
        ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=ROOT
    )
    for name in filter(None, os.fsdecode(listed).split("\0")):
        if (ROOT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, target / name)


@pytest.mark.timeout(500)
def test_a_git_install_on_a_clean_home_is_the_whole_set_up(desk, env):
    repository, port = desk.folder / "served/owner/contemplator.git", free_port()
    copy_of_the_tracked_files(repository)
    for step in (
        ["init", "-q"],
        ["add", "."],
        ["-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qm", "."],
    ):
        subprocess.run(["git", *step], cwd=repository, check=True)
    serve = ["--export-all", "--listen=127.0.0.1", f"--port={port}", f"--base-path={desk.folder / 'served'}"]
    git_daemon = Path(subprocess.check_output(["git", "--exec-path"], text=True).strip()) / "git-daemon"
    daemon = subprocess.Popen([git_daemon, *serve])
    try:
        url = f"git://127.0.0.1:{port}/owner/contemplator.git"
        until(lambda: subprocess.run(["git", "ls-remote", url], capture_output=True).returncode == 0)
        desk.run("install", f"git:{url}", PI_OFFLINE="")
    finally:
        daemon.kill()
        daemon.wait()

    # uv makes the build quick. Our own command is not on this PATH.
    (desk.folder / "bin").mkdir()
    (desk.folder / "bin/uv").symlink_to(shutil.which("uv", path=desk.env["PATH"]))
    folders = [
        folder
        for folder in desk.env["PATH"].split(os.pathsep)
        if not shutil.which("contemplator", path=folder)
    ]
    clean = {
        "PATH": os.pathsep.join([str(desk.folder / "bin"), *folders]),
        "XDG_CACHE_HOME": str(desk.folder / "cache"),
    }
    desk.settings({"packages": [f"git:{url}"]}, observeAfterTokens=1)
    pi = desk.start(extension=(), UV_CACHE_DIR=str(ROOT / ".tools/uv-cache"), **clean)
    talk(pi)
    assert "installing" in pi.notices()[0]
    until(lambda: pi.notices(level="warning") or observed(desk.session(pi)), seconds=450)
    assert pi.notices(level="warning") == []
    assert OURS in pi.ask("compact")["summary"]
    assert command("--version", env=env).stdout == subprocess.check_output(
        [desk.folder / "cache/contemplator/contemplator", "--version"], text=True
    )


def test_the_npm_package_holds_what_it_needs_and_loads(desk):
    subprocess.run(
        ["npm", "pack", "--silent", "--pack-destination", desk.folder], cwd=ROOT, env=desk.env, check=True
    )
    subprocess.run(["tar", "xzf", next(desk.folder.glob("*.tgz"))], cwd=desk.folder, check=True)
    package = desk.folder / "package"
    for folder in ("contemplator", "events/contemplator_events", "workers/contemplator_workers", "pi/src"):
        ours, packed = (
            {file.relative_to(top) for file in (top / folder).rglob("*.*")} for top in (ROOT, package)
        )
        assert packed == {file for file in ours if file.suffix != ".pyc"}
    assert (package / "requirements.lock").exists()
    assert (package / "pi/bootstrap.py").exists()
    desk.run("install", package)
    assert "Nothing has been said" in desk.start(extension=()).command("/om:status")
