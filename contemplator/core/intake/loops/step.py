"""Reduces one tool call and its result to the fingerprints that the loop rules compare.

Only the two ends of a long result are read, so two results of about the same length that differ
only in the middle count as the same.
"""

import json
import re
from dataclasses import dataclass
from hashlib import blake2b

from contemplator.core.text import outputs, shell
from contemplator_events.types.conversation import EntryRecorded
from contemplator_events.types.records import RecordedCall

END_CHARS = 2000  # read from each end of a result
END_LINES = 3  # at each end of a result, where a tool states its outcome
LINE_CHARS = 300  # searched in one line or command

# What differs between two runs of the same thing. Each pattern starts with a literal or a digit,
# which lets `re` skip ahead: one pattern of alternatives is several times slower.
_NOISE = (
    re.compile(r"0x[0-9a-fA-F]{6,16}"),
    re.compile(r"/(?:tmp|var/folders/[\w+]{2}/[\w+]{1,40}/T)/[\w.-]{1,80}(?:/pytest-\d{1,9})?"),
    re.compile(r"pid[ =:]{1,3}\d{1,9}"),
    re.compile(r"PID[ =:]{1,3}\d{1,9}"),
    re.compile(
        r"[0-9](?<![\w.][0-9])[0-9]{0,8}+"
        r"(?:(?:\.\d{1,9})? ?(?:[mµn]?s|secs?|seconds?)\b"
        r"|(?:-\d\d-\d\d[T ]\d\d)?:\d\d:\d\d(?:[.,]\d{1,9})?)"
    ),
)
# An edit moves a failure to another line without changing it.
_LINE_NUMBER = re.compile(r"(?<=line )\d+|(?<=\w:)\d+(?::\d+)?|\(\d+,\d+\)")
# How tools report a failure, as opposed to how source code or prose mentions one.
_ERROR = re.compile(
    r"(?:Error|Exception|Failure|ERROR|\berror|\bfatal|\bpanic)(?:\[\w{1,9}\]| [A-Z]{1,4}\d{1,5})?: \S"
    r"|\bFAIL(?:ED|URE)?\b"
    r"|\b[1-9]\d{0,5} (?:failed|failing|errors?)\b"
    r"|: (?:command not found|No such file or directory|Permission denied)"
)
_ERROR_HINTS = ("rror", "ail", "AIL", "ERROR", "xception", "fatal", "panic", "found", "No such", "denied")
# What a host's shell adds to a result. Alone, it is how `grep` or `test` answers "no".
_EXIT_STATUS = ("Command exited with code", "(no output)")

_SERVER = re.compile(r"\b(?:curl|wget|https?|nc)\b.*?((?:localhost|[\w-]+\.[\w.-]+):\d+|(?<=//)[\w.:-]+)")
_NO_ANSWER = re.compile(
    r"[Cc]onnection refused|ECONNREFUSED|Failed to connect|not (?:connect|resolve)|code (?:7|28|52)$"
)

_SLEEP = re.compile(r"(?:^|[;&|\n]|\bdo )\s*(?:sleep|wait|Start-Sleep)\b")
_STATUS_COMMAND = re.compile(
    r"(?:cd [^;&]+(?:&&|;) ?)?"
    r"(?:(?:tail|watch|ps|pgrep|jobs|squeue|qstat|journalctl|kill -0|kubectl get|gh run|gh pr checks)\b"
    r"|(?!git )(?:[\w-]+ ){1,2}(?:status|logs|ps)(?: |$))"
)
_LOG_FILE = re.compile(r"(?:(?:cat|grep|wc|ls) [^;&>]*|\S*)\.(?:log|out)\b")
_STILL_RUNNING = re.compile(
    r"\b(?:still running|in[ _]progress)\b"
    r"|(?:^|\b(?:status|state|is)\W{1,4})(?:running|pending|queued)\W*?(?:$|,)",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Change:
    """One replacement in a file, as fingerprints."""

    before: str | None  # None when the whole file is written
    after: str
    only_adds: bool = False  # every line that was there is still there


REVERT = Change(None, "as it is in git")


@dataclass(frozen=True, slots=True)
class Step:
    """One tool call and its result. `label` and `error` are for people; the rest is for comparing."""

    call_entry: str
    result_entry: str
    tool: str
    label: str  # the command or the path, shortened; empty when the call has neither
    error: str  # the line that best states the failure; empty when there is none
    target: str  # what was acted on: the command, the path, or else all the arguments
    action: str
    result: str
    failure: str | None  # the same for two results that fail in the same way
    waiting: bool  # the step sleeps, or checks on something that is running
    changes: tuple[Change, ...]
    is_command: bool
    file: str  # the one that `changes` are in
    server: str  # the host and port that a command asks
    unreachable: bool  # that server did not answer


def step(call_entry: str, call: RecordedCall, answer: EntryRecorded) -> Step:
    """Fingerprint a tool call and its result."""
    tool, result, is_error = call.name, answer.text, answer.is_error
    command = call.command.strip()
    path = call.paths[0] if call.paths and call.kind in ("read", "write") else ""
    action = _action(call, command)

    text = _denoised(_ends(result))
    lines = [line[:LINE_CHARS] for line in map(str.strip, text.split("\n")) if line]
    lines = [line for line in lines if not line.startswith(_EXIT_STATUS)]
    # A file that is read may well quote errors.
    failed = is_error or (call.kind != "read" and any(map(_reports_error, _outcome(lines))))
    failure = _failure(tool, lines) if failed and lines else None
    error = outputs.cause("\n".join(lines), is_command=bool(command) or not is_error) if failure else ""
    unread_hundreds = max(0, len(result) - 2 * END_CHARS) // 100  # coarse, as timings vary in length

    return Step(
        call_entry=call_entry,
        result_entry=answer.id,
        tool=_shortened(tool, 40),
        label=_shortened(command or path, 80),
        error=_shortened(error, 120),
        target=_fingerprint(path) if path and not command else action,
        action=action,
        result=_fingerprint(f"{is_error} {unread_hundreds} {answer.images} {text}"),
        failure=failure,
        waiting=call.kind == "wait" or _is_waiting(command or path, lines),
        changes=() if failed else _changes(call) if path else _shell_changes(call),
        is_command=bool(command),
        file=_shortened(call.written[0], 200) if call.written else "",
        server=asked[1] if (asked := _SERVER.search(command[:2000])) else "",
        unreachable=bool(asked) and (_NO_ANSWER.search(text) is not None or lines[-1:] == ["000"]),
    )


def _action(call: RecordedCall, command: str) -> str:
    """A longer timeout or a new description does not make a command a different action."""
    essential = call.arguments
    if command:
        ignored = ("timeout", "description", call.command_at)
        essential = {key: value for key, value in essential.items() if key not in ignored}
    return _fingerprint(f"{call.name} {command} {json.dumps(essential, sort_keys=True)}")


def _ends(result: str) -> str:
    if len(result) <= 2 * END_CHARS:
        return result
    head, tail = result[:END_CHARS], result[-END_CHARS:]
    # Whole lines, so that a timing one digit longer does not move the cut.
    return (head.rpartition("\n")[0] or head) + "\n" + (tail.partition("\n")[2] or tail)


def _denoised(text: str) -> str:
    for pattern in _NOISE:
        text = pattern.sub("…", text)
    return text


def _outcome(lines: list[str]) -> list[str]:
    return lines[:END_LINES] + lines[END_LINES:][-END_LINES:]


def _reports_error(line: str) -> bool:
    return any(map(line.__contains__, _ERROR_HINTS)) and _ERROR.search(line) is not None


def _failure(tool: str, lines: list[str]) -> str:
    """A signature that changes when the errors or the tally of tests change."""
    suspects = [line for line in lines if "rror" in line or "ail" in line or "AIL" in line or "pass" in line]
    signature = "\n".join([tool, *suspects, *lines[-END_LINES:]])
    return _fingerprint(_LINE_NUMBER.sub("", signature))


def _is_waiting(subject: str, lines: list[str]) -> bool:
    subject = subject[:LINE_CHARS]
    return bool(
        _SLEEP.search(subject)
        or _STATUS_COMMAND.match(subject)
        or _LOG_FILE.match(subject)
        or (len(lines) <= 2 * END_LINES and any(map(_STILL_RUNNING.search, lines)))
    )


def _changes(call: RecordedCall) -> tuple[Change, ...]:
    return tuple(
        Change(None, _fingerprint(new))
        if old is None
        else Change(_fingerprint(old), _fingerprint(new), set(old.splitlines()) < set(new.splitlines()))
        for old, new in call.edits
        if old != new
    )


def _shell_changes(call: RecordedCall) -> tuple[Change, ...]:
    """What a command does to its one file, where that can be told: a substitution, a new content, or a revert."""
    changes = []
    for command in shell.commands(call.command) if len(call.written) == 1 else ():
        scripts = (re.fullmatch(r"\d*s(\W)(.+?)\1(.*?)\1[g\d]*", word[:2000]) for word in command.operands)
        if command.program in ("sed", "perl"):
            plain = [[part.replace("\\", "") for part in script.groups()[1:]] for script in scripts if script]
            changes += [Change(_fingerprint(old), _fingerprint(new), old in new) for old, new in plain]
        elif command.program == "git" and {"checkout", "restore"} & {*command.operands[:1]}:
            changes.append(REVERT)
        elif command.outputs and command.program in ("cat", "echo", "printf") and ">>" not in call.command:
            changes.append(Change(None, _fingerprint(f"{command.operands} {command.fed}")))
    return tuple(changes)


def _shortened(text: str, limit: int) -> str:
    """One line of valid Unicode, of at most `limit` characters."""
    line = " ".join(text[:LINE_CHARS].split()).encode(errors="replace").decode()
    return line if len(line) <= limit else line[: limit - 1] + "…"


def _fingerprint(text: str) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()
