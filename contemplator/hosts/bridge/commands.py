"""The user's slash commands. Each answers with `text`, and perhaps with something for the host to do."""

from collections.abc import Callable
from typing import Any

from contemplator.core.render import render
from contemplator.core.reports import status, views
from contemplator.core.text.lines import printable
from contemplator.hosts.bridge import branch_settings, project_commands, protocol
from contemplator.hosts.bridge.attachment import Attachment
from contemplator_events.errors import BadInput

VIEWS = ("visible", "memory ID", *views.FORMS)


def run(attached: Attachment, params: protocol.Command) -> dict[str, Any]:
    if params.name not in COMMANDS:
        raise BadInput(f"there is no command {params.name[:60]!r}")
    answer = COMMANDS[params.name](attached, params.text.strip())
    return answer | {"text": printable(answer["text"])}


def _status(attached: Attachment, _: str) -> dict[str, Any]:
    with attached.live.reading() as (ledger, branch, settings):
        if not ledger.position:
            return {"text": "Memory is ready. Nothing has been said in this session yet."}
        seen = attached.last_compaction.summary if attached.last_compaction else ""
        visible = sum(line[1:13] in branch.pool.lines for line in seen.split("\n"))
        at = (
            f"at {settings.compaction_threshold:,} tokens"
            if settings.compaction_threshold
            else "only when Pi asks"
        )
        context = f"{visible:,} active memories are in the agent's context; compaction {at}"
    return {"text": f"{status.as_text(attached.live.session.status())}\n{'Context':<14}{context}"}


def _view(attached: Attachment, text: str) -> dict[str, Any]:
    if len(words := text.split()) == 2 and words[0] == "memory":
        return {"text": attached.live.recall(words[1]).format(100_000), "copy": True}
    with attached.live.reading() as (ledger, branch, settings):
        match text.split():
            case ["visible"] if attached.last_compaction:
                shown = attached.last_compaction.summary
            case ["visible"]:
                return {
                    "text": "Nothing has been compacted, so the agent still sees the conversation itself."
                }
            case []:
                shown = render.render(ledger, branch.leaf, settings.cap).text
            case [form] if form in views.FORMS:
                shown = views.view(ledger, form)[1]
            case _:
                raise BadInput(f"there is no view {text[:60]!r}: choose from {', '.join(VIEWS)}")
    return {"text": shown, "copy": True}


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
    "view": _view,
    "settings": branch_settings.command,
    "reflect": _reflect,
    "forget": _forget,
    "remember": project_commands.remember,
    "memory": project_commands.memory,
    "dream": project_commands.dream,
    "dream-auto": project_commands.dream_auto,
}
