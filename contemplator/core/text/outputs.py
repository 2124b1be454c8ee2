"""Finds what matters in a command's output: the cause of a failure, and the tally of tests."""

import re

from contemplator.core.text.lines import clip, one_line, plural, shorten

SCANNED_CHARACTERS = 100_000  # at each end of an output

_CAUSE = re.compile(
    r"(?:Error|Exception)(?::|$)|\b(?:error|fatal|panic)(?:\[\w+\])?:|\berror [A-Z]+\d+|\b(?:ERROR|FAIL|FAILED)\b"
    r"|ERR!|not found|No such file|[Pp]ermission denied|timed out|[Cc]onnection refused|^\s*(?:✗|×|not ok) "  # noqa: RUF001
)
_TALLY = re.compile(
    r"\b\d+ (?:passed|passing|failed|failing|failures?|errors?)\b|^Ran \d+ tests?|^(?:OK|FAILED)(?: \(.*\))?$"
    r"|^(?:#|ℹ) (?:pass|fail) \d|^test result:|\bTests run: \d"  # noqa: RUF001
)
_COMMIT = re.compile(r"^\[\S+(?: \S+)? [0-9a-f]{7,40}\](?= )", re.MULTILINE)
# What runners and hosts add after the output that matters.
_TRAILER = re.compile(
    r"^\s*(?:Command exited with|\(no output\)|Exit code|Waiting for the debugger|Debugger (?:attached|listening)"
    r"|For help, see|npm (?:notice|warn|WARN)"
    r"|npm (?:error|ERR!) +(?:A complete log|path|command|workspace|location|code \d)"
    r"|Node\.js v\d|[\W_]*$)"
)


def telling_lines(output: str, max_causes: int) -> list[str]:
    """The first lines that report a failure and the last one, then the latest tally."""
    lines = [line[:400].rstrip() for line in clip(output, 2 * SCANNED_CHARACTERS).split("\n")]
    tallies = [line for line in lines if _TALLY.search(line)][-2:]
    reported = (
        line for line in lines if _CAUSE.search(line) and line not in tallies and not _TRAILER.match(line)
    )
    causes = list(dict.fromkeys(reported))
    if len(causes) > max_causes:
        causes = causes[: max_causes - 1] + causes[-1:]
    return list(dict.fromkeys(shorten(line, 200) for line in (*causes, *tallies)))


def cause(output: str, *, is_command: bool) -> str:
    """What best states a failure: of a command one line, and of any other tool its start."""
    lines = [line for line in output.split("\n") if not _TRAILER.match(line)] or [output]
    if not is_command:
        return one_line(" ".join(lines[:2]))
    return next(iter(telling_lines(output, 1)), lines[-1])


def is_silent(output: str) -> bool:
    """True where a command printed nothing, as a search does that finds nothing."""
    return len(output) < 200 and all(map(_TRAILER.match, output.split("\n")))


def outcome(output: str, *, failed: bool, is_command: bool) -> str:
    """An output on one short line. A command states its outcome at the end, and any other tool at the start."""
    output = output.strip()
    if is_silent(output):
        return f"no output ({one_line(output.rpartition(chr(10))[2])})" if failed and output else "no output"
    if len(output) <= (300 if failed else 100):
        lines = [line for line in output.split("\n") if not _TRAILER.match(line)]
        return ("failed: " if failed else "") + one_line("\n".join(lines))
    if not is_command:
        return (
            f"failed: {shorten(output, 200)}" if failed else f"{line_count(output)}: {shorten(output, 120)}"
        )
    if not failed and (commits := _COMMIT.findall(output[-SCANNED_CHARACTERS:])):
        return " … ".join([*telling_lines(output, 2), f"committed {shorten(commits[-1], 120)}"])
    last = [shorten(line, 160) for line in output[-4000:].split("\n") if not _TRAILER.match(line)]
    shown = " … ".join(telling_lines(output, 3 if failed else 2) or last[-3 if failed else -1 :])
    return f"failed: {shown}" if failed else f"{line_count(output)}: … {shown}"


def line_count(text: str) -> str:
    return plural(text.count("\n") + (0 if text.endswith("\n") else 1), "line")
