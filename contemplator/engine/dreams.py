"""Asking for a dream, and telling what came of it."""

from collections import Counter
from collections.abc import Iterable

from contemplator import clock
from contemplator.core.ledger.jobs import Spend
from contemplator.core.project import promotions
from contemplator.core.project.ledger import ProjectLedger
from contemplator.core.project.view import View
from contemplator.core.settings import SessionSettings
from contemplator.core.text.lines import plural
from contemplator.core.text.times import stamp
from contemplator_events.types.conversation import SessionConfigured
from contemplator_events.types.project import DreamRequested, SessionOffered
from contemplator_events.types.records import Event
from contemplator_events.types.work import RetryRequested

MAX_SCANNED_SESSIONS = 500  # of the latest sessions, for those of a project
DREAMERS_SETTINGS = {
    "model", "dreamer_model", "fallback_models", "model_window", "relay", "agent_max_turns",
    "note_mode", "dream_max_sessions", "reasoning_effort", "yield_to_agent",
}  # fmt: skip


def why_not(settings: SessionSettings) -> str:
    if not settings.is_on("dreamer"):
        return "The dream was skipped: the dreamer is turned off."
    return "" if settings.models("dreamer") else "The dream was skipped: no model is set."


def request(
    ledger: ProjectLedger, settings: SessionSettings, sessions: Iterable[str], retry: bool, checkout: str
) -> list[Event]:
    now, values = clock.now(), settings.to_stored(DREAMERS_SETTINGS)
    events: list[Event] = [SessionOffered(session=session, at=now) for session in sessions]
    if values != ledger.configured:
        events.append(SessionConfigured(values=values))
    if retry and ledger.work.health["dreamer"].rest_until:
        events.append(RetryRequested(at=now))
    return [*events, DreamRequested(at=now, checkout=checkout)]


def report(ledger: ProjectLedger, since: int) -> str:
    if ledger.work.health["dreamer"].consecutive_failures:
        return f"The dream failed: {ledger.work.errors['dreamer'].cause}"
    dream = ledger.last_dream if ledger.dreamt > since else None
    done = []
    if dream and dream.watermarks:
        counts = f"{plural(len(dream.notes), 'note')} stored or updated, {len(dream.reinforced)} reinforced"
        done.append(f"Read {plural(len(dream.watermarks), 'session')}: {counts}.")
    if ledger.consolidated > since:
        done.append("The scenes and the doctrine were reviewed.")
    if dream and ledger.pending:
        done.append(f"{plural(len(ledger.pending), 'session')} left for the next dream.")
    return " ".join(done) or "There was nothing new to dream about."


def overview(ledger: ProjectLedger, view: View) -> str:
    categories = Counter(note.record.category for note in view.notes(ledger))
    kinds = Counter(page.kind for page in view.pages(ledger))
    spend, error = ledger.work.spend.get("dreamer", Spend()), ledger.work.errors.get("dreamer")
    last = f"last {stamp(ledger.last_dream.at)} UTC" if ledger.last_dream else "none yet"
    dreaming = ["running"] if ledger.work.open_run("dreamer") else []
    dreaming += [last, f"automatic {'on' if ledger.automatic else 'off'}"]
    unobserved = {name for name, left in ledger.handoffs.items() if left.unobserved}
    dreaming += [f"{len(ledger.pending | unobserved)} of {plural(len(ledger.offered), 'session')} waiting"]
    dreaming += [f"{len(unobserved)} not yet observed to the end"] if unobserved else []
    rows = [
        (
            "Notes",
            ", ".join(f"{number} {category}" for category, number in categories.most_common()) or "none",
        ),
        ("Pages", ", ".join(plural(number, kind) for kind, number in kinds.items()) or "none"),
        ("Dreams", "; ".join(dreaming)),
        (
            "Spend",
            f"{plural(spend.calls, 'call')}, {spend.input:,} tokens in, {spend.output:,} out, ${spend.usd:.4f}",
        ),
    ]
    rows += [("Last error", f"{stamp(error.at)} UTC: {error.cause}")] if error else []
    rows += [
        ("To approve", f"{item.id}: {item.destination} that {item.reason}: {item.note.record.text}")
        for item in promotions.all_promotions(ledger)
        if item.status == "proposed" and view.shows(item.note)
    ]
    repeated = filter(promotions.lacks_guard, view.notes(ledger))
    rows += [("To guard", f"{note.id}: stated more than once: {note.record.text}") for note in repeated]
    return "\n".join(f"{name:<14}{text}" for name, text in rows)
