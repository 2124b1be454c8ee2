"""The commands about processes and the installation."""

import os
import sys
from typing import Annotated

import typer

from contemplator import config
from contemplator.cli.terminal import AsJson, Commands, note, say, say_json, warn
from contemplator.text.lines import plural


def worker(
    threads: Annotated[int, typer.Option(min=1, metavar="N", help="Jobs at a time, for each role.")] = 4,
) -> None:
    """Serve the Redis at CONTEMPLATOR_REDIS_URL, or else the embedded one, until stopped."""
    os.execv(sys.executable, [sys.executable, "-P", "-m", "contemplator_workers", "--threads", str(threads)])


def doctor(as_json: AsJson = False) -> None:
    """Check the settings, Redis, the workers and the models. No model is called."""
    from contemplator.doctor import examine

    findings = list(examine())
    if as_json:
        say_json(findings)
    else:
        say("\n".join(f"{finding.level:<8}{finding.subject}: {finding.text}" for finding in findings))
    raise typer.Exit(any(finding.level == "error" for finding in findings))


def stop() -> None:
    """Stop the embedded runtime. Its data stays, and the next command starts it again."""
    from contemplator.runtime import embedded
    from contemplator.runtime.home import Home

    settings, problems = config.read({})
    for problem in problems:
        warn(problem.text)
    stopped = embedded.stop(Home(settings.home))
    note(
        f"Stopped {plural(stopped, 'process', 'processes')}."
        if stopped
        else "The embedded runtime is not running."
    )


COMMANDS: Commands = [worker, doctor, stop]
