"""Who speaks in a row of Claude Code's. Its `user` rows hold the host's own text as well as the user's."""

import re
from typing import Any

from contemplator.formats import rows
from contemplator.formats.rows import Row, mapping, string

PLUGIN = "contemplator"
OUR_SUMMARY = "# Memory of this session"
OLD_SUMMARY = "This session is being continued from a previous conversation"

_ADDED = re.compile(r"<(system-reminder|ide_[a-z_]+)>.*?(?:</\1>|\Z)", re.DOTALL)
_NOT_CONVERSATION = ("<local-command-", "<command-name>", "Caveat: The messages below were generated")
_FROM_THE_HOST = (
    "[Request interrupted by user",
    "<task-notification>",
    "<bash-notification>",
    "<agent-notification>",
    "<teammate-message",
    "<user-prompt-submit-hook>",
    "Stop hook feedback:",
)

Fields = dict[str, Any]


def tagged(name: str, text: str) -> str:
    return text.partition(f"<{name}>")[2].partition(f"</{name}>")[0].strip()


def prompt(row: Row, content: Any) -> Fields | None:
    """The fields of the entry for a `user` row's words, if they are conversation."""
    text = _ADDED.sub("", rows.text_of(content)).strip()
    if text.startswith("<command-message>"):  # a skill or a custom command, whose text comes in the next row
        text = f"{tagged('command-name', text)} {tagged('command-args', text)}".strip()
    if not text or text.startswith(_NOT_CONVERSATION):
        return None
    if row.get("rowSource") == "hook" or "pluginRow" in row:
        return _from_plugin(string(mapping(row.get("pluginRow")).get("plugin")), text)
    is_typed = mapping(row.get("origin")).get("kind") in (None, "human", "user")
    if (
        row.get("isMeta")
        or row.get("promptSource") == "system"
        or not is_typed
        or text.startswith(_FROM_THE_HOST)
    ):
        return {"role": "context", "text": text}
    return {"role": "user", "text": tagged("user-memory-input", text) or text}


def attachment(row: Row) -> Fields | None:
    """Most attachments are the host's bookkeeping. No row says whose hook spoke, so each is taken for ours."""
    attached = mapping(row.get("attachment"))
    match attached.get("type"):
        case "hook_additional_context":
            text = rows.text_of(attached.get("content"))
        case "async_hook_response":
            output = mapping(mapping(attached.get("response")).get("hookSpecificOutput"))
            text = string(output.get("additionalContext"))
        case "plugin_note":
            return _from_plugin(string(attached.get("plugin")), rows.text_of(attached.get("content")))
        case "queued_command":  # typed while the agent was at work
            is_prompt = attached.get("commandMode", "prompt") == "prompt"
            return prompt(attached if is_prompt else {"isMeta": True}, attached.get("prompt"))
        case _:
            return None
    return {"role": "context", "text": text, "own": True} if text else None


def probe_id(row: Row) -> str:
    """The probe that a row delivered, if any."""
    note = mapping(row.get("pluginRow"))
    named = string(mapping(note.get("data")).get("id"))
    return named if note.get("name") == f"{PLUGIN}.probe" and named.isalnum() else ""


def _from_plugin(plugin: str, text: str) -> Fields:
    if plugin == PLUGIN:
        return {"role": "context", "text": text, "own": True}
    return {"role": "context", "text": text, "said_by": "extension", "sender": plugin}
