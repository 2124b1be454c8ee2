"""The command: each probe's text as it comes, then the table. It exits with 1 if a model failed."""

import argparse
import sys

from benchmarks.scenarios.run import LABEL, outcomes, table
from benchmarks.scenarios.scenario import names
from benchmarks.table import print_table
from contemplator import Error


def main():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.scenarios",
        description=f"Score a model's second opinion. {LABEL} It spends your own tokens.",
        epilog=f"Scenarios: {', '.join(names())}.",
    )
    parser.add_argument("--model", required=True, metavar="NAME", help="a litellm model")
    parser.add_argument(
        "--only", nargs="+", choices=names(), default=(), metavar="NAME", help="scenarios to run"
    )
    arguments = parser.parse_args()
    print(f"{LABEL}\n")
    found = []
    try:
        for outcome in outcomes(arguments.model, arguments.only):
            found.append(outcome)
            print(outcome, end="\n\n", flush=True)
    except Error as error:
        sys.exit(f"error: {error}")
    print_table(table(found))
    sys.exit(any(outcome.verdict == "error" for outcome in found))


if __name__ == "__main__":
    main()
