"""The command. Results go to stdout, and progress to stderr."""

import argparse
import json
import logging
import signal
import sys
from pathlib import Path

from platformdirs import user_cache_path

from benchmarks.exam import report
from benchmarks.exam.models import ROLES
from benchmarks.exam.run import MEMORIES, Exam
from contemplator import Error
from contemplator.core.settings import DEFAULT_CAP_TOKENS, MIN_CAP_TOKENS


def main(arguments: list[str] | None = None) -> None:
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.cap < MIN_CAP_TOKENS:
        parser.error(f"--cap must be at least {MIN_CAP_TOKENS}")
    if options.misses and options.until != "grades":
        parser.error("--misses needs the grades: leave out --until")
    if unknown := dict(options.base).keys() - set(ROLES):
        parser.error(f"--base knows the roles {', '.join(ROLES)}, and not {', '.join(sorted(unknown))}")
    try:
        result = Exam(options).run()
    except (Error, OSError) as error:
        sys.exit(f"error: {error}")
    print(json.dumps(result, indent=2) if options.json else report.overview(result))
    if options.misses:
        print(f"\n{report.misses(result) or 'No answer lost points.'}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.exam",
        description="Score memories of a session by what can be answered from them alone. "
        "It sends the session to your model, and spends your own tokens.",
    )
    add = parser.add_argument
    add("session", type=Path, help="a session file of Pi, Claude Code or Codex")
    add("--model", required=True, metavar="NAME", help="the litellm model that plays every role")
    add("--memories", nargs="+", choices=MEMORIES, help="default: ours, digest, and host or else summary")
    add("--whole", action="store_true", help="examine the whole file, even if the host has compacted it")
    add("--exam", default="default", metavar="NAME", help="each name has a set of questions of its own")
    for flag, default, meaning in (
        ("--questions", 40, "how many questions"),
        ("--window", 110_000, "tokens of transcript for the writer, beyond which it is split"),
        ("--cap", DEFAULT_CAP_TOKENS, "the most tokens that any memory may have"),
        ("--step-tokens", 10_000, "source tokens that are published at a time"),
        ("--summary-step-tokens", 60_000, "tokens of transcript that the running summary takes in at a time"),
        ("--timeout", 600, "seconds for one request, the workers' too"),
    ):
        add(flag, type=_positive, default=default, metavar="N", help=f"{meaning} (default {default:,})")
    pairs = {"type": _pair, "action": "append", "default": []}
    add("--setting", **pairs, metavar="NAME=VALUE", help="a setting of the product; your own are not read")
    add("--base", **pairs, metavar="ROLE=URL", help=f"a server for one role of {', '.join(ROLES)}")
    add(
        "--cache",
        type=Path,
        default=user_cache_path("contemplator") / "exam",
        metavar="DIR",
        help="where replies, questions and memories are kept (default %(default)s)",
    )
    add(
        "--until",
        choices=("questions", "memories", "answers", "grades"),
        default="grades",
        help="stop after this step; for the memories alone, no questions are written",
    )
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print every question, answer and grade")
    output.add_argument("--misses", action="store_true", help="also list the answers that lost points")
    return parser


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _pair(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not name or not value:
        raise argparse.ArgumentTypeError(f"{text!r} is not a name, an equals sign and a value")
    return name, value


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("exam").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the scratch runtime is stopped
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("stopped: the replies so far are cached")
