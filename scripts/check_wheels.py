"""Checks that requirements.lock needs no compiler on any supported platform. It asks the package index."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

LOCK = Path(__file__).parents[1] / "requirements.lock"
OLDEST_MACOS = "13.0"
PYTHONS = ("3.11", "3.12", "3.13", "3.14")
PLATFORMS = ("aarch64-apple-darwin", "x86_64-apple-darwin", "aarch64-manylinux_2_28", "x86_64-manylinux_2_28")


def problem(platform: str, python: str) -> str:
    with tempfile.TemporaryDirectory() as empty:
        command = [sys.executable, "-m", "uv", "pip", "install", "--dry-run", "--quiet", "--target", empty]
        command += ["--only-binary", ":all:", "--require-hashes", "-r", str(LOCK)]
        command += ["--python-platform", platform, "--python-version", python]
        env = os.environ | {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS}
        done = subprocess.run(command, env=env, capture_output=True, text=True)
    return f"failed\n{done.stderr}" if done.returncode else ""


def main() -> int:
    failures = 0
    for platform in PLATFORMS:
        for python in PYTHONS:
            found = problem(platform, python)
            print(f"{platform}, Python {python}: {found or 'wheels alone'}", flush=True)
            if found:
                failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
