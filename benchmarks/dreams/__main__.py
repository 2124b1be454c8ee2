"""The command. It prints a report after each session, and exits with 1 if a model failed."""

import argparse
import sys
from pathlib import Path

from benchmarks.dreams.run import reports, scratch
from contemplator import Error


def main(arguments=None):
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.dreams",
        description="Observe and dream session files in order, as one project. It spends your own tokens. "
        "CONTEMPLATOR_API_BASE gives the endpoint.",
    )
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="session files of any host, the oldest first"
    )
    parser.add_argument("--model", required=True, metavar="NAME", help="a litellm model")
    parser.add_argument("--observer-model", metavar="NAME", help="another model for the observer")
    parser.add_argument("--dreamer-model", metavar="NAME", help="another model for the dreamer")
    parser.add_argument("--mode", choices=("code", "chat"), default="code", help="the kind of notes")
    parser.add_argument("--timeout", type=float, default=180, metavar="SECONDS", help="for each model call")
    given = parser.parse_args(arguments)
    if not given.timeout > 0:
        parser.error("the timeout must be more than 0 seconds")
    models = {name: getattr(given, name) for name in ("model", "observer_model", "dreamer_model")}
    try:
        with scratch(**models, note_mode=given.mode, request_timeout_seconds=given.timeout) as (
            connection,
            project,
        ):
            for report in reports(connection, project, given.files):
                print(report, end="\n\n", flush=True)
    except Error as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
