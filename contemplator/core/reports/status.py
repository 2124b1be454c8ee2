"""How a session stands, as data and as text."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from contemplator.core.due import Job, due, old_pool
from contemplator.core.ledger import probes
from contemplator.core.ledger.jobs import Spend
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.settings import SESSION_ROLES, SessionSettings
from contemplator.core.text.lines import plural
from contemplator.core.text.times import to_datetime
from contemplator_events.types.records import Role


def summarize(ledger: Ledger, now: int) -> dict[str, Any]:
    branch = ledger.current()
    settings = ledger.settings(branch)
    old = old_pool(branch, settings)[1]
    jobs = {job.role: job for job in due(ledger, now)}
    return {
        "cwd": ledger.opened.cwd if ledger.opened else "",
        "events": ledger.position,
        "entries": len(ledger.nodes),
        "branch_entries": len(branch.path),
        "leaf": ledger.leaf.id if ledger.leaf else None,
        "compactions": len(ledger.compactions),
        "memories": {
            "active": len(branch.pool.lines),
            "digest": branch.pool.count_digests(),
            "consumed": len(branch.consumed_by),
            "superseded": len(branch.superseded_by),
            "retracted": len(ledger.retracted),
            "kinds": dict(branch.kinds),
        },
        "pools": {
            "new": {"tokens": branch.pool.tokens - old, "limit": settings.new_pool},
            "old": {"tokens": old, "limit": settings.old_pool},
            "cap": settings.cap,
        },
        "backlog": {
            "entries": branch.backlog_entries,
            "tokens": branch.backlog_tokens,
            "threshold": settings.observe_after_tokens,
        },
        "probes": dict(Counter(probe.state for probe in probes.all_probes(ledger, branch))),
        "probe_outcomes": dict(Counter(branch.opinion.verdicts.values())),
        "reviews": {
            "requested": len(branch.opinion.reviews),
            "open": len(probes.open_reviews(ledger, branch)),
        },
        "stopped_runs": sum(run.outcome == "stopped" for _, run in branch.opinion.history)
        + sum(outcome.stopped for outcome in ledger.reviewed.values()),
        "roles": {role: _role(ledger, settings, role, jobs.get(role), now) for role in SESSION_ROLES},
        "budget": {"tokens": settings.session_token_budget, "usd": settings.session_usd_budget},
    }


def spend_of(ledger: Ledger) -> Spend:
    """All roles together."""
    roles = ledger.work.spend.values()
    return Spend(
        calls=sum(spend.calls for spend in roles),
        input=sum(spend.input for spend in roles),
        output=sum(spend.output for spend in roles),
        cached=sum(spend.cached for spend in roles),
        usd=round(sum(spend.usd for spend in roles), 9),
    )


def _role(ledger: Ledger, settings: SessionSettings, role: Role, job: Job | None, now: int) -> dict[str, Any]:
    work, models = ledger.work, settings.models(role)
    health, error = work.health[role], work.errors.get(role)
    gave_up = bool(health.consecutive_failures or health.deferred_inputs)
    if work.open_run(role):
        state = "running"
    elif not models:
        state = "no model" if settings.is_on(role) else "off"
    elif job and job.awaited:
        state = "retrying" if health.attempts else "due"
    else:
        state = "failing" if gave_up or health.attempts else "idle"
    return {
        "models": list(map(str, models)),
        "state": state,
        "next_try": _time(job.at) if job and job.at > now else None,
        "spend": asdict(work.spend.get(role, Spend())),
        "last_error": error and {"kind": error.kind, "cause": error.cause, "time": _time(error.at)},
    }


def _time(at: int) -> str:
    return to_datetime(at).isoformat(timespec="seconds")


def troubles(status: dict[str, Any]) -> list[str]:
    """One line for each role that has given up for now."""
    return [
        f"the {role} failed: {about['last_error']['cause']}"
        + ("; the digest stands in for it" if role == "observer" else "")
        for role, about in status["roles"].items()
        if about["state"] == "failing"
    ]


def as_text(status: dict[str, Any]) -> str:
    memories, pools, backlog, today = (status[part] for part in ("memories", "pools", "backlog", "today"))
    left = ", ".join(f"{memories[state]:,} {state}" for state in ("consumed", "superseded", "retracted"))
    sent = ", ".join(f"{number} {state}" for state, number in status["probes"].items())
    outcomes = (f"{number} {probes.OUTCOME_WORDS[name]}" for name, number in status["probe_outcomes"].items())
    sent += f" ({', '.join(outcomes)})" if status["probe_outcomes"] else ""
    stopped = f"; {plural(number, 'run')} stopped by a guard" if (number := status["stopped_runs"]) else ""
    rows = [
        ("Session", f"{status['id']}  {status['cwd']}".rstrip()),
        ("Entries", f"{status['branch_entries']:,} on this branch, {status['entries']:,} in all; "
                    f"{plural(status['events'], 'event')}, {plural(status['compactions'], 'compaction')}"),
        ("Memories", f"{memories['active']:,} active ({memories['digest']:,} from the digest); {left}"),
        ("Pools", "; ".join(f"{name} {pools[name]['tokens']:,} of {pools[name]['limit']:,} tokens"
                            for name in ("new", "old")) + f"; render cap {pools['cap']:,}"),
        ("Backlog", f"{plural(backlog['entries'], 'entry', 'entries')} that no model has observed "
                    f"({backlog['tokens']:,} tokens; the observer starts at {backlog['threshold']:,})"),
        ("Opinion", f"{plural(memories['kinds'].get('signal', 0), 'signal')}; probes: {sent or 'none'}; "
                    f"{plural(status['reviews']['requested'], 'review')}, {status['reviews']['open']} open{stopped}"),
    ]  # fmt: skip
    for role, about in status["roles"].items():
        rows += _role_rows(role, about)
    budgets = [f"{today['tokens']:,} tokens today" + (f", of {today['budget']:,}" if today["budget"] else "")]
    budgets += [f"{limit:,} {unit} for this session" for unit, limit in status["budget"].items() if limit]
    rows.append(("Budget", "; ".join(budgets)))
    return "\n".join(f"{name:<14}{text}" for name, text in rows)


def _role_rows(role: str, about: dict[str, Any]) -> list[tuple[str, str]]:
    spend, error = about["spend"], about["last_error"]
    text = about["state"] + (f" ({', '.join(about['models'])})" if about["models"] else "")
    if about["state"] in ("failing", "no model") and role == "observer":
        text += ", so the digest stands in"
    if about["next_try"]:
        text += f"; next try {about['next_try'][:19].replace('T', ' ')} UTC"
    if spend["calls"]:
        text += f"; {plural(spend['calls'], 'call')}, {spend['input']:,} tokens in, {spend['output']:,} out"
        text += f", ${spend['usd']:.4f}" if spend["usd"] else ""
    rows = [(role.capitalize(), text)]
    if error:
        rows.append(("", f"last error, {error['time'][:16].replace('T', ' ')} UTC: {error['cause']}"))
    return rows
