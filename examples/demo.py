"""`make demo`: a session that loops, the probe that it gets, and its memory. It needs no key."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

SESSION = Path(__file__).with_name("looping-session.jsonl")


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        # A data folder and settings of its own, so that the demo neither spends nor stores anything of yours.
        env = {
            name: value for name, value in os.environ.items() if not name.startswith(("CONTEMPLATOR_", "PI_"))
        }
        env |= {"CONTEMPLATOR_HOME": home, "CONTEMPLATOR_CONFIG": os.devnull, "PI_CODING_AGENT_DIR": home}

        def run(*arguments: str, show: bool = True) -> str:
            command = [sys.executable, "-m", "contemplator", *arguments]
            output = subprocess.run(
                command, env=env, check=True, capture_output=True, encoding="utf-8"
            ).stdout
            if show:
                print(f"\n$ contemplator {' '.join(arguments)}\n{output}", end="", flush=True)
            return output

        print(
            "The example was recorded with real Pi and real tools, on a scripted model. Its agent keeps blaming"
        )
        print(
            "a CSV file's delimiter. We replay it a turn at a time, with no model: first the probe, then the memory."
        )
        try:
            run("ingest", os.path.relpath(SESSION), "--stepwise")
            print("\nEvery line can be traced to its evidence:")
            failure = json.loads(run("search", "last", "check.py failed KeyError", "--json", show=False))
            run(
                "recall",
                "last",
                next(memory["id"] for memory in failure if memory["basis"] == "tool" and memory["digest"]),
            )
        finally:
            run("stop", show=False)
    print("\nNext, try your own latest session: .venv/bin/contemplator ingest")


if __name__ == "__main__":
    with suppress(BrokenPipeError):
        main()
