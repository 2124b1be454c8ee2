"""Codex's tool calls and their outcomes, as the model saw them and as the host recorded them."""

import re
import shlex
from dataclasses import dataclass

from contemplator.formats import rows
from contemplator.formats.rows import Row, mapping, string
from contemplator_events.types.records import ToolCall

_HEAD = re.compile(r"(?:Chunk ID|Exit code|Wall time)\b.{0,400}?^Output:\n?", re.DOTALL | re.MULTILINE)
_EXIT_CODE = re.compile(r"(?:Exit code:|exited with code) (-?\d{1,9})")
_REFUSALS = ("apply_patch verification failed", "failed to parse", "failed in sandbox", "exec command rejected",
             "unsupported call", "aborted", "Script failed", "Script error")  # fmt: skip
_VERBS = {"add": "Add", "delete": "Delete"}


@dataclass(frozen=True)
class Outcome:
    text: str
    is_error: bool


def requested(item: Row) -> ToolCall:
    """The call in a response item."""
    names = string(item.get("namespace")).rstrip("_"), string(item.get("name")) or "local_shell"
    arguments = rows.arguments(item.get("arguments") or item.get("input") or item.get("action"))
    if isinstance(arguments.get("command"), list):
        arguments = arguments | {"command": _command(arguments["command"])}
    call_id = string(item.get("call_id") or item.get("id"))
    return ToolCall(id=call_id, name="__".join(filter(None, names)), arguments=arguments)


def answered(item: Row) -> Outcome:
    """The outcome in a response item, without the timings that would make equal failures differ."""
    output = item.get("output")
    text = rows.text_of(output.get("content") if isinstance(output, dict) else output)
    wrapped = rows.parse(text) or {}
    if "output" in wrapped and "metadata" in wrapped:
        return _exited(string(wrapped["output"]), mapping(wrapped["metadata"]).get("exit_code"))
    if (head := _HEAD.match(text)) and (code := _EXIT_CODE.search(head[0])):
        return _exited(text[head.end() :], int(code[1]))
    return Outcome(text, text.startswith(_REFUSALS) or mapping(output).get("success") is False)


def completed(item: Row) -> tuple[ToolCall, Outcome] | None:
    """What the host did, if a completed item is a command, a change to files or a call of an MCP tool."""
    failed = item.get("status") in ("failed", "declined")
    match item.get("type"):
        case "CommandExecution":
            name, arguments = "exec_command", {"cmd": _command(item.get("command"))}
            outcome = _exited(string(item.get("aggregated_output")), item.get("exit_code"))
            text, failed = outcome.text, failed or outcome.is_error
        case "FileChange":
            name, arguments = "apply_patch", {"input": _patch(mapping(item.get("changes")))}
            text = string(item.get("stdout")) + string(item.get("stderr"))
        case "McpToolCall":
            name = f"mcp__{string(item.get('server'))}__{string(item.get('tool'))}"
            arguments, result = rows.arguments(item.get("arguments")), mapping(item.get("result"))
            text = rows.text_of(result.get("content")) or string(mapping(item.get("error")).get("message"))
            failed = failed or result.get("isError") is True
        case _:
            return None
    return ToolCall(id=string(item.get("id")), name=name, arguments=arguments), Outcome(text, failed)


def _exited(text: str, code: object) -> Outcome:
    if isinstance(code, int) and code:
        return Outcome(f"{text.rstrip()}\n\nCommand exited with code {code}".lstrip(), True)
    return Outcome(text, False)


def _command(command: object) -> str:
    words = list(map(str, rows.items(command)))
    is_wrapped = len(words) == 3 and words[1] in ("-c", "-lc", "-Command")
    return words[2] if is_wrapped else shlex.join(words) or string(command)


def _patch(changes: Row) -> str:
    lines = ["*** Begin Patch"]
    for path, given in changes.items():
        change = mapping(given)
        lines.append(f"*** {_VERBS.get(string(change.get('type')), 'Update')} File: {path}")
        if change.get("type") == "add":
            lines += [f"+{line}" for line in string(change.get("content")).splitlines()]
        lines += string(change.get("unified_diff")).splitlines()
    return "\n".join([*lines, "*** End Patch"])
