"""What a host tells its user about spend: the totals, the model at first use, and a day's round sums."""

from contemplator import clock
from contemplator.core.ledger.jobs import Spend
from contemplator.core.settings import ROLES, HostModel
from contemplator.core.text.lines import plural
from contemplator.engine.claims import claim
from contemplator.engine.live import LiveSession

FIRST_USE_MARK = "told-first-use"
ROUND_SUMS_USD = [digit * 10**power for power in range(6) for digit in (1, 2, 5)]
DAY_SECONDS = 86_400


def totals(live: LiveSession) -> dict[str, str]:
    """Rows for a status. The dreamer works for the whole project, so its spend is the project's."""
    with live.reading() as (ledger, _, _):
        own = list(ledger.work.spend.values())
    with live.project.read() as project:
        dreamt = list(project.work.spend.values())
    log, day = live.connection.log, clock.utc_day(clock.now())
    return {
        "Dreamer": f"{_sum(dreamt)}, for the whole project",
        "Total": f"{_sum(own + dreamt)}, for this session and the dreamer",
        "Today": f"{log.spent_on(day):,} tokens, ${log.usd_spent_on(day):.4f}, for all sessions and projects",
    }


def models_at_first_use(live: LiveSession, host_model: str) -> list[str]:
    """The models of the background work, the first time on this machine that it has any. Later, none."""
    settings, home = live.settings(), live.connection.settings.home
    chosen = [model for role in ROLES for model in settings.models(role)[:1]]
    names = [host_model if isinstance(model, HostModel) and not model.id else str(model) for model in chosen]
    if not names or not all(names):
        return []
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home / FIRST_USE_MARK).touch(exist_ok=False)
    except OSError:
        return []
    return list(dict.fromkeys(names))


def round_sum_passed(live: LiveSession) -> int | None:
    """The highest round sum of dollars that today's spend has passed, if nobody has been told of it."""
    backend, day = live.connection.backend, clock.utc_day(clock.now())
    spent = backend.log.usd_spent_on(day)
    passed = max((usd for usd in ROUND_SUMS_USD if usd <= spent), default=None)
    return passed if passed and claim(backend.store, f"spent:{day}:{passed}", DAY_SECONDS) else None


def _sum(spends: list[Spend]) -> str:
    calls, tokens = sum(spend.calls for spend in spends), sum(spend.input + spend.output for spend in spends)
    return f"{plural(calls, 'call')}, {tokens:,} tokens, ${sum(spend.usd for spend in spends):.4f}"
