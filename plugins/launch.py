"""Runs a part of a plugin in the environment that pi/bootstrap.py builds, first building it if need be."""

import os
import sys
from contextlib import redirect_stdout
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "pi"))

import bootstrap


def main():
    folder, part = bootstrap.environment(), sys.argv[1]
    if not bootstrap.is_ready(folder):
        # Only the mod understands the notices of progress.
        with redirect_stdout(sys.stdout if part == "claude-code" else sys.stderr):
            bootstrap.install(folder)
    python = str(folder / "bin/python")
    os.execv(python, [python, "-I", "-m", "contemplator.cli.plugin", part])


if __name__ == "__main__":
    main()
