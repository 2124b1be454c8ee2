"""The commands about processes and the installation."""

import os
import sys
from datetime import datetime
from typing import Annotated

import typer

from contemplator import clock, config
from contemplator.cli import streams
from contemplator.cli.streams import StreamNames
from contemplator.cli.terminal import AsJson, Commands, connect, inform, say, say_json, warn
from contemplator.core.settings import ROLES
from contemplator.core.text.lines import plural
from contemplator.core.text.times import DAY_MS, stamp, to_milliseconds
from contemplator.engine.connection import Connection
from contemplator_events.errors import BadInput


def worker(
    processes: Annotated[int, typer.Option(min=1, max=256, metavar="N", help="Worker processes.")] = 1,
    threads: Annotated[
        int, typer.Option(min=1, max=256, metavar="N", help="Jobs at a time, for each role and process.")
    ] = 4,
    roles: Annotated[
        list[str] | None, typer.Option("--roles", "--role", metavar="A,B", help=f"Of: {', '.join(ROLES)}.")
    ] = None,
    grace: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long running jobs get to end on a stop.")
    ] = 25,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="For /health and /metrics.")] = "127.0.0.1",
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, metavar="N", help="By default 9464, or else a free one.")
    ] = None,
) -> None:
    """Serve the Redis at CONTEMPLATOR_REDIS_URL, or else the embedded one, until stopped."""
    chosen = dict.fromkeys(role.strip() for given in roles or ROLES for role in given.split(","))
    if unknown := [role for role in chosen if role not in ROLES]:
        raise BadInput(f"there is no role {unknown[0]!r}: choose from {', '.join(ROLES)}")
    if not host:
        raise BadInput("--host needs an address: 0.0.0.0 means all of this machine's")
    options = {"processes": processes, "threads": threads, "grace": grace, "host": host, "port": port}
    arguments = [f"--{name}={value}" for name, value in options.items() if value is not None]
    os.execv(
        sys.executable, [sys.executable, "-P", "-m", "contemplator_workers", *arguments, "--roles", *chosen]
    )


def failed(sessions: StreamNames = None, as_json: AsJson = False) -> None:
    """List the work that is failing, with its cause: in these sessions, or in all that are not archived."""
    from contemplator.operations import failures

    with connect() as connection:
        found = list(failures.failed(connection.log, _named_or_resident(connection, sessions)))
    if as_json:
        return say_json(found)
    for work in found:
        plan = f"next try {stamp(to_milliseconds(work.next_try))} UTC" if work.next_try else "no try planned"
        say(f"{work.stream}  {work.role}  {work.kind}  {plan}  {work.cause}" if work.role else work.cause)
    return None if found else inform("No work is failing.")


def retry(
    sessions: StreamNames = None,
    everything: Annotated[bool, typer.Option("--all", help="All that `failed` lists.")] = False,
    as_json: AsJson = False,
) -> None:
    """Have failed work tried again now. It does not wait for the outcome."""
    from contemplator.operations import failures

    if bool(sessions) == everything:
        raise BadInput("name the sessions to retry, or else give --all")
    with connect() as connection:
        retried = failures.retry(connection.backend, _named_or_resident(connection, sessions))
        if retried and not connection.backend.runtime and not connection.backend.schedule.workers():
            warn("no worker is running: start one with `contemplator worker`")
    if as_json:
        return say_json(retried)
    for work in retried:
        say(f"Retrying the {work.role} of {work.stream}.")
    return None if retried else inform("No work is failing.")


def _named_or_resident(connection: Connection, sessions: list[str] | None) -> list[str]:
    return streams.named(connection, sessions) if sessions else connection.log.archive.idle(0)


def cost(
    since: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], metavar="DAY", help="The first UTC day: 2026-01-31."),
    ] = None,
    until: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], metavar="DAY", help="The last UTC day.")
    ] = None,
    days: Annotated[
        int | None, typer.Option(min=1, max=36_500, metavar="N", help="Only the last N days, with today.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Add up the tokens and dollars of background work, by day, project, role and model."""
    from contemplator.operations import cost as bills

    if days and (since or until):
        raise BadInput("give either --days, or --since and --until")
    if since and until and since > until:
        raise BadInput("--since is later than --until")
    first, last = (day.date().isoformat() if day else None for day in (since, until))
    if days:
        first = clock.utc_day(max(clock.now() - (days - 1) * DAY_MS, 0))
    with connect() as connection:
        bill = bills.add_up(connection.log, first, last)
    for problem in bill.unread:
        warn(f"not counted: {problem}")
    if as_json:
        return say_json(bill)
    return say(bills.as_text(bill)) if bill.total.calls else inform("No model was called.")


def doctor(
    model: Annotated[bool, typer.Option("--model", help="Make one small, real call to each model.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check the settings, Redis, the workers and the models. No model is called without --model."""
    from contemplator.operations.doctor import examine

    findings = list(examine(call_models=model))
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
    inform(
        f"Stopped {plural(stopped, 'process', 'processes')}."
        if stopped
        else "The embedded runtime is not running."
    )


COMMANDS: Commands = [*streams.COMMANDS, worker, failed, retry, cost, doctor, stop]
