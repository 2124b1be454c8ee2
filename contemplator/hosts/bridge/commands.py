"""The user's slash commands. Each answers with `text`, and perhaps with something for the host to do."""

from collections.abc import Callable
from functools import partial
from typing import Any

from contemplator.core.render import render
from contemplator.core.reports import report, status, views
from contemplator.core.text.lines import printable
from contemplator.engine import spending
from contemplator.hosts.bridge import branch_settings, project_commands, protocol
from contemplator.hosts.bridge.attachment import Attachment
from contemplator_events.errors import BadInput
from contemplator_events.redis.log import Log

VIEWS = ("visible", "memory ID", *views.FORMS)

Explain = Callable[[Log, str, str], str]
"""Tells the life of an id in a session. It is passed in, since it belongs to the replay."""


def run(attached: Attachment, params: protocol.Command, explain: Explain | None = None) -> dict[str, Any]:
    commands = COMMANDS | {"settings": partial(branch_settings.command, host_models=params.models)}
    if explain:
        commands["why"] = partial(_why, explain)
    if params.name not in commands:
        raise BadInput(f"there is no command {params.name[:60]!r}")
    answer = commands[params.name](attached, params.text.strip())
    return answer | {"text": printable(answer["text"])}


def _status(attached: Attachment, _: str) -> dict[str, Any]:
    with attached.live.reading() as (ledger, branch, settings):
        if not ledger.position:
            return {"text": "Memory is ready. Nothing has been said in this session yet."}
        seen = attached.last_compaction.summary if attached.last_compaction else ""
        visible = len({line[1:13] for line in seen.split("\n")} & branch.pool.lines.keys())
        at = (
            f"at {settings.compaction_threshold:,} tokens"
            if settings.compaction_threshold
            else "only when Pi asks"
        )
        context = f"{visible:,} active memories are in the agent's context; compaction {at}"
        if seen and not attached.offers.is_ours(seen):
            context = f"the agent has a summary that is not ours; compaction {at}"
    rows = spending.totals(attached.live) | {"Context": context}
    lines = [status.as_text(attached.live.session.status()), *(f"{name:<14}{rows[name]}" for name in rows)]
    return {"text": "\n".join(lines)}


def _report(attached: Attachment, _: str) -> dict[str, Any]:
    with attached.live.reading() as (ledger, branch, _settings):
        return {"text": report.as_text(attached.live.session.id, report.collect(ledger, branch))}


def _view(attached: Attachment, text: str) -> dict[str, Any]:
    if len(words := text.split()) == 2 and words[0] == "memory":
        return {"text": attached.live.recall(words[1]).format(100_000), "copy": True}
    with attached.live.reading() as (ledger, branch, settings):
        match text.split():
            case ["visible"] if attached.last_compaction:
                shown, has_content = attached.last_compaction.summary, True
                if not attached.offers.is_ours(shown):
                    return {"text": f"The last compaction did not use our memory. The agent got:\n\n{shown}"}
            case ["visible"]:
                return {
                    "text": "Nothing has been compacted, so the agent still sees the conversation itself."
                }
            case []:
                shown = render.render(ledger, branch.leaf, settings.cap).text
                has_content = bool(branch.pool.lines)
            case [form] if form in views.FORMS:
                rows, shown = views.view(ledger, form)
                has_content = bool(rows)
            case _:
                raise BadInput(f"there is no view {text[:60]!r}: choose from {', '.join(VIEWS)}")
    return {"text": shown, "copy": has_content}


def _why(explain: Explain, attached: Attachment, some_id: str) -> dict[str, Any]:
    if not some_id:
        raise BadInput("name a memory, a probe or an entry, by the id that /om:view shows")
    return {"text": explain(attached.live.connection.log, attached.live.session.id, some_id)}


def _reflect(attached: Attachment, focus: str) -> dict[str, Any]:
    with attached.live.reading() as (_, branch, _):
        if not branch.leaf:
            return {"text": "There is nothing to condense yet."}
    attached.live.session.request_summary(focus)
    return {"text": "Condensing the memory in the background.", "reflecting": True}


def _forget(attached: Attachment, memory_id: str) -> dict[str, Any]:
    if not memory_id:
        raise BadInput("name the memory to forget, by the id that /om:view shows")
    until = "compaction" if attached.live.forget(memory_id) else "session"
    return {"text": f"{attached.live.recall(memory_id).memory}\nIt is left out from the next {until} on."}


COMMANDS: dict[str, Callable[[Attachment, str], dict[str, Any]]] = {
    "status": _status,
    "report": _report,
    "view": _view,
    "reflect": _reflect,
    "forget": _forget,
    "remember": project_commands.remember,
    "memory": project_commands.memory,
    "dream": project_commands.dream,
    "dream-auto": project_commands.dream_auto,
}
