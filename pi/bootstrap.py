"""Starts the bridge where `contemplator` is not on PATH, first building an environment for it if need be.

The environment lives in the user's cache, since Pi wipes the package's folder at each update. It holds
the hashed dependencies, and points at the package for our own code. This file runs on any Python 3.
"""

import contextlib
import fcntl
import hashlib
import json
import os
import select
import shutil
import subprocess
import sys
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
LOCK = PACKAGE / "requirements.lock"
BUILD_SECONDS = 1800
LAUNCHER = '#!/bin/sh\nexec "$(dirname "$(readlink -f "$0")")/python" -I -m contemplator "$@"\n'


def tell(method, text):
    print(json.dumps({"jsonrpc": "2.0", "method": method, "params": {"text": text}}), flush=True)


def environment():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "contemplator"
    sort_key, content = (
        hashlib.sha256(data).hexdigest()[:10] for data in (bytes(PACKAGE), LOCK.read_bytes())
    )
    return cache / f"env-{sort_key}-{content}"


def is_ready(folder):
    return (folder / "ready").exists() and (folder / "bin/python").exists()


def build(folder):
    """Several Pi processes may want it at once: one builds, and the others find it done."""
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if is_ready(folder):
            return
        shutil.rmtree(folder, ignore_errors=True)
        python, hashed = str(folder / "bin/python"), ["--require-hashes", "--no-deps", "-r", str(LOCK)]
        if shutil.which("uv"):
            run("uv", "venv", "--python", sys.executable, str(folder))
            run("uv", "pip", "install", "--compile-bytecode", "--python", python, *hashed)
        else:
            run(sys.executable, "-I", "-m", "venv", str(folder))
            run(python, "-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *hashed)
        paths = "".join(f"{PACKAGE / part}\n" for part in (".", "events", "workers"))
        (next(folder.glob("lib/python*/site-packages")) / "contemplator.pth").write_text(paths)
        (folder / "bin/contemplator").write_text(LAUNCHER)
        (folder / "bin/contemplator").chmod(0o755)
        (folder / "ready").touch()
        link = folder.parent / "contemplator"
        with contextlib.suppress(FileNotFoundError):
            link.unlink()
        link.symlink_to(folder / "bin/contemplator")
        for older in folder.parent.glob(folder.name.rpartition("-")[0] + "-*"):
            if older.is_dir() and older != folder:
                shutil.rmtree(older, ignore_errors=True)


def run(*command):
    subprocess.run(command, check=True, timeout=BUILD_SECONDS)


def install(folder):
    """The build outlives a short run of Pi, or it would never finish. This process does not."""
    tell(
        "installing",
        "installing its Python environment in the background, once. Memory starts when that is done.",
    )
    folder.parent.mkdir(parents=True, exist_ok=True)
    log = folder.parent / "install.log"
    with log.open("w") as output:
        builder = subprocess.Popen(
            [sys.executable, "-I", __file__, "--build"],
            cwd=folder.parent,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    hangup = select.poll()
    hangup.register(sys.stdin, getattr(select, "POLLRDHUP", select.POLLHUP))
    while builder.poll() is None:
        if hangup.poll(200):
            sys.exit()
    if not is_ready(folder):
        advice = " Install python3-venv, or uv." if "ensurepip" in log.read_text(errors="replace") else ""
        give_up(f"its Python environment could not be built: see {log}.{advice}")


def give_up(text):
    tell("unusable", text)
    sys.exit(1)


def main():
    folder = environment()
    if not is_ready(folder):
        if sys.version_info < (3, 11):  # noqa: UP036
            for newer in filter(None, (shutil.which(f"python3.{minor}") for minor in range(14, 10, -1))):
                if subprocess.call([newer, "-c", ""], stderr=subprocess.DEVNULL) == 0:
                    os.execv(newer, [newer, "-I", __file__, *sys.argv[1:]])
            give_up(
                f"it needs Python 3.11 or newer, and found {sys.version.split()[0]}. Install one, then /reload."
            )
        if "--build" in sys.argv:
            return build(folder)
        install(folder)
    if "--build" not in sys.argv:
        os.execv(folder / "bin/python", [str(folder / "bin/python"), "-I", "-m", "contemplator", "bridge"])
    return None


if __name__ == "__main__":
    main()
