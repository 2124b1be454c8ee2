"""Starts the bridge where `contemplator` is not on PATH, first building an environment for it if need be.

The environment lives in the user's cache, since Pi wipes the package's folder at each update. It holds
the hashed dependencies, and points at the package for our own code. This file runs on any Python 3.
"""

import contextlib
import fcntl
import hashlib
import json
import os
import re
import select
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
LOCK = PACKAGE / "requirements.lock"
BUILD_SECONDS = 1800
REMINDER_SECONDS = 30  # between notices of a step that takes long
PYTHON_MINORS = range(11, 16)
FETCHED_PYTHON = ">=3.11,<3.15"  # these have wheels on every supported platform
STEP = "Step "  # starts the lines of the log that the user is shown


def tell(method, text):
    print(json.dumps({"jsonrpc": "2.0", "method": method, "params": {"text": text}}), flush=True)


def environment():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "contemplator"
    place, content = (hashlib.sha256(data).hexdigest()[:10] for data in (bytes(PACKAGE), LOCK.read_bytes()))
    return cache / f"env-{place}-{content}"


def is_ready(folder):
    return (folder / "ready").exists() and (folder / "bin/python").exists()


def python_fits():
    return sys.version_info.major == 3 and sys.version_info.minor in PYTHON_MINORS


def build(folder):
    """Several Pi processes may want it at once: one builds, and the others find it done."""
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if is_ready(folder):
            return
        os.ftruncate(sys.stdout.fileno(), 0)  # the log of an earlier try
        shutil.rmtree(folder, ignore_errors=True)
        python, hashed = str(folder / "bin/python"), ["--require-hashes", "--no-deps", "-r", str(LOCK)]
        if shutil.which("uv"):
            wanted = sys.executable if python_fits() else FETCHED_PYTHON
            step(1, "creating the environment" if python_fits() else "getting a Python with uv")
            run("uv", "venv", "--python", wanted, str(folder))
            step(2, "installing the dependencies with uv")
            run("uv", "pip", "install", "--compile-bytecode", "--python", python, *hashed)
        else:
            step(1, "creating the environment")
            run(sys.executable, "-I", "-m", "venv", str(folder))
            step(2, "installing the dependencies with pip")
            run(python, "-I", "-m", "pip", "install", "--disable-pip-version-check", *hashed)
        step(3, "setting up the command")
        paths = "".join(f"{PACKAGE / part}\n" for part in (".", "events", "workers"))
        (next(folder.glob("lib/python*/site-packages")) / "contemplator.pth").write_text(paths)
        add_command(folder)
        (folder / "ready").touch()
        remove_older(folder)


def step(number, text):
    print(f"{STEP}{number} of 3: {text}", flush=True)


def run(*command):
    subprocess.run(command, check=True, timeout=BUILD_SECONDS)


def add_command(folder):
    """The link in the cache follows the newest environment. One on PATH leads to it, if that name is free."""
    launcher, link = folder / "bin/contemplator", folder.parent / "contemplator"
    launcher.write_text(
        f'#!/bin/sh\nexec {shlex.quote(str(folder / "bin/python"))} -I -m contemplator "$@"\n'
    )
    launcher.chmod(0o755)
    with contextlib.suppress(FileNotFoundError):
        link.unlink()
    link.symlink_to(launcher)
    user_bin = Path.home() / ".local/bin"
    if user_bin in map(Path, os.get_exec_path()):
        with contextlib.suppress(OSError):
            user_bin.mkdir(parents=True, exist_ok=True)
            (user_bin / "contemplator").symlink_to(link)


def how_to_run(folder):
    link, found = folder.parent / "contemplator", shutil.which("contemplator")
    if found and Path(found).resolve() == link.resolve():
        return f"The `contemplator` command is on your PATH, at {found}."
    return f"To have the `contemplator` command, add {folder.parent} to your PATH."


def remove_older(folder):
    """This package's earlier environments go, and any whose package is gone or whose build was given up."""
    same_package = folder.name.rpartition("-")[0]
    for other in folder.parent.glob("env-*"):
        if other == folder or not other.is_dir():
            continue
        if other.name.startswith(same_package) or not has_package(other):
            with contextlib.suppress(OSError), other.with_suffix(".lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # raises while it is being built
                shutil.rmtree(other)
                os.unlink(lock.name)


def has_package(folder):
    pointers = folder.glob("lib/python*/site-packages/contemplator.pth")
    return any(os.path.isdir(pointer.read_bytes().partition(b"\n")[0]) for pointer in pointers)


def install(folder):
    """The build outlives a short run of Pi, or it would never finish. This process does not."""
    tell(
        "installing",
        "installing its Python environment in the background, once. Memory starts when that is done.",
    )
    folder.parent.mkdir(parents=True, exist_ok=True)
    log = folder.parent / "install.log"
    with log.open("a") as output:
        builder = subprocess.Popen(
            [sys.executable, "-I", __file__, "--build"],
            cwd=folder.parent,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    show_progress(builder, log)
    if not is_ready(folder):
        advice = " Install python3-venv, or uv." if "ensurepip" in log.read_text(errors="replace") else ""
        give_up(f"its Python environment could not be built: see {log}.{advice}")
    tell("installing", f"installed. {how_to_run(folder)}")


def show_progress(builder, log):
    """Tell of each step in the log until the builder ends. Exit if Pi does."""
    hangup = select.poll()
    hangup.register(sys.stdin, getattr(select, "POLLRDHUP", select.POLLHUP))
    started = last_told = time.monotonic()
    shown = ""
    while builder.poll() is None:
        if hangup.poll(200):
            sys.exit()
        steps, now = re.findall(f"(?m)^{STEP}(.*)\n", log.read_text(errors="replace")), time.monotonic()
        if steps and (steps[-1] != shown or now - last_told >= REMINDER_SECONDS):
            shown, last_told = steps[-1], now
            tell("installing", f"installing, step {shown} ({now - started:.0f} s so far)")


def find_python():
    """Start again in a Python that fits, if this one does not and uv is not there to fetch one."""
    if python_fits() or shutil.which("uv"):
        return
    for other in filter(None, (shutil.which(f"python3.{minor}") for minor in reversed(PYTHON_MINORS))):
        if subprocess.call([other, "-c", ""], stderr=subprocess.DEVNULL) == 0:
            os.execv(other, [other, "-I", __file__, *sys.argv[1:]])
    if sys.version_info < (3, PYTHON_MINORS[0]):
        found = sys.version.split()[0]
        give_up(f"it needs Python 3.11 or newer, and found {found}. Install one, or uv, then /reload.")


def give_up(text):
    tell("unusable", text)
    sys.exit(1)


def main():
    folder = environment()
    if "--build" in sys.argv:
        build(folder)
        return
    if not is_ready(folder):
        find_python()
        install(folder)
    os.execv(folder / "bin/python", [str(folder / "bin/python"), "-I", "-m", "contemplator", "bridge"])


if __name__ == "__main__":
    main()
