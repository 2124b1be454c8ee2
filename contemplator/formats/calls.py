"""Says what a tool call does. This is the only place that knows tools by their names.

The user's `tool_kinds` come first, then the known names, then the shape of the arguments.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from contemplator.core.settings import SessionSettings
from contemplator.core.text import shell
from contemplator_events.types.records import CallKind, RecordedCall, ToolCall

MAX_PATHS = 200

OWN_TOOLS = ("recall", "search_memories", "memory_search", "conversation_search", "compact_context")
_NAMES: dict[CallKind, str] = {
    "read": "read read_file view view_file open_file cat notebook_read",
    "write": "write edit multi_edit write_file edit_file create_file str_replace search_replace apply_patch patch "
    "notebook_edit delete_file",
    "run": "bash sh shell powershell exec exec_command run_command run_shell_command run_terminal_cmd terminal "
    "local_shell execute_bash interactive_shell",
    "ask": "ask ask_user ask_question ask_user_question ask_followup_question question questionnaire interview "
    "request_user_input",
    "delegate": "subagent task agent delegate spawn_agent dispatch_agent get_subagent_result",
    "plan": "todo todos todo_write manage_todo_list update_plan plan exit_plan_mode task_create task_update",
}
_PATH_KEYS = ("path", "file_path", "filePath", "filepath", "filename", "file", "target_file", "notebook_path")
_COMMAND_KEYS = ("command", "cmd")
_OLD_KEYS = ("oldText", "old_text", "old_string", "oldString", "old_str")
_NEW_KEYS = ("newText", "new_text", "new_string", "newString", "new_str", "new_source")
_CONTENT_KEYS = ("content", "contents", "file_text")
_WINDOW_KEYS = {"offset", "limit", "view_range", "start_line", "end_line", "startline", "endline"}
_WAITING = re.compile(r"sleep|wait|poll|yield|status|output")


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


_KINDS = {_plain(name): kind for kind, names in _NAMES.items() for name in names.split()}


class Classifier:
    """Classifies the calls of one session, by its settings."""

    def __init__(self, settings: SessionSettings) -> None:
        own: dict[str, CallKind] = {settings.tool_name(name): "own" for name in OWN_TOOLS}
        self._chosen = own | settings.tool_kinds

    def kind_of_name(self, name: str) -> CallKind | None:
        """A tool of an MCP server or a namespace is known by the last part of its name."""
        *namespaces, last = re.split(r"__|[.:/]", name)
        if name in self._chosen:
            return self._chosen[name]
        if last in (*OWN_TOOLS, "remember") and any("contemplator" in part for part in namespaces):
            return "own"
        kind = _KINDS.get(_plain(last))
        # Any server may have an `ask`, and its answer must not pass for the user's word.
        return None if kind == "ask" and name.startswith("mcp__") else kind

    def classify(self, call: ToolCall) -> RecordedCall:
        arguments = call.arguments
        command_at = _key(arguments, _COMMAND_KEYS, str | list)
        edits_at = tuple(_edits(arguments))
        named = [arguments[key]] if (key := _key(arguments, _PATH_KEYS)) else _patched(arguments)
        kind = self.kind_of_name(call.name) or _kind_of_shape(
            call, bool(command_at), bool(edits_at), bool(named)
        )
        recorded = RecordedCall(
            id=call.id,
            name=call.name,
            arguments=arguments,
            kind=kind,
            command_at=command_at if kind in ("run", "wait") else "",
            edits_at=edits_at if kind == "write" else (),
        )
        paths = named if kind in ("read", "write") else shell.changed_paths(recorded.command)
        return recorded.model_copy(update={"paths": tuple(paths[:MAX_PATHS])}) if paths else recorded


def _kind_of_shape(call: ToolCall, has_command: bool, has_edits: bool, has_path: bool) -> CallKind:
    arguments, name = call.arguments, call.name.lower()
    if has_path and (has_edits or _patched(arguments)):
        return "write"
    if has_path and (arguments.get("command") == "view" or _WINDOW_KEYS & arguments.keys()):
        return "other" if {"pattern", "query"} & arguments.keys() or name in ("ls", "find") else "read"
    if _WAITING.search(name):
        return "wait"
    if has_command and not has_path:
        return "run"
    if {"todos", "plan"} & arguments.keys():
        return "plan"
    if {"agent", "subagent_type"} & arguments.keys() and {"task", "prompt"} & arguments.keys():
        return "delegate"
    offers_choices = "questions" in arguments or (
        "question" in arguments and {"options", "choices"} & arguments.keys()
    )
    return "ask" if offers_choices and not name.startswith("mcp__") else "other"


def _key(fields: Mapping[str, Any], names: tuple[str, ...], kind: Any = str) -> str:
    return next((name for name in names if isinstance(fields.get(name), kind)), "")


def _edits(arguments: dict[str, Any]) -> Iterator[tuple[str, str]]:
    listed = arguments.get("edits")
    parts = {f"edits.{n}.": part for n, part in enumerate(listed)} if isinstance(listed, list) else {}
    for prefix, part in ({"": arguments} | parts).items():
        if isinstance(part, dict) and (new := _key(part, _NEW_KEYS)):
            yield prefix + (_key(part, _OLD_KEYS) or _OLD_KEYS[0]), prefix + new
    if content := _key(arguments, _CONTENT_KEYS):
        yield "", content


def _patched(arguments: dict[str, Any]) -> list[str]:
    key = _key(arguments, ("patch", "patchText", "input", "diff"))
    return shell.patched_paths(arguments[key]) if key else []
