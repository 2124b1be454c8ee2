"""Reads a shell command far enough to tell which programs it runs and which files it changes.

Nothing is expanded, so a path with a variable or a wildcard in it is passed over.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

MAX_COMMAND_CHARACTERS = 200_000

_TOKEN = re.compile(
    r"""(?P<comment>\#.*)|(?P<heredoc><<-?[ \t]*(?P<quote>['"]?)(?P<end>[\w.-]+)(?P=quote))"""
    r"""|(?P<redirect>(?:\d|&)?>[>|&]?|\d?<+&?)|(?P<separator>[\n;&|()])|\\\n"""
    r"""|(?P<word>(?:'[^']*+'|"(?:[^"\\]++|\\[\s\S])*+"|\\.|[^\s;&|()<>'"\\]++)++)"""
)
_QUOTED = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\[\s\S])*)"|\\(.)""")
_PREFIXES = {"sudo", "env", "time", "nice", "nohup", "exec", "if", "then", "else", "do", "{", "!"}
_SHELLS = {"sh", "bash", "zsh"}
_PATCHED = re.compile(
    r"^(?:\*\*\* (?:(?:Add|Update|Delete) File|Move to): |\+\+\+ (?:b/)?)([^\t\n]+)", re.MULTILINE
)
_SCRIPT_WRITE = re.compile(
    r"""\bopen\(\s*(['"][^'"\n]{1,300}['"]|\w{1,80})\s*,\s*(?:mode=)?['"](?:[wax]|r\+)"""
    r"""|\bwriteFile(?:Sync)?\(\s*(['"][^'"\n]{1,300}['"]|\w{1,80})"""
    r"""|(?:\bPath\((['"][^'"\n]{1,300}['"]|\w{1,80})\)|\b(\w{1,80}))\.write_(?:text|bytes)\("""
)
_ASSIGNED = re.compile(r"""\b(\w{1,80}) ?= ?(?:(?:pathlib\.)?Path\()?['"]([^'"\n]{1,300})['"]""")


@dataclass
class Command:
    """One program with its arguments, the files that its output goes to, and any text that is fed to it."""

    words: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    fed: str = ""

    @property
    def program(self) -> str:
        return posixpath.basename(self.words[0]) if self.words else ""

    @property
    def operands(self) -> list[str]:
        return [word for word in self.words[1:] if word and not word.startswith("-")]


def commands(text: str) -> list[Command]:
    """The simple commands of a command line or a script, in order."""
    text = text[:MAX_COMMAND_CHARACTERS]
    found, position, redirect = [Command()], 0, ""
    awaiting_text: list[tuple[Command, str]] = []
    while token := _TOKEN.search(text, position):
        position, current = token.end(), found[-1]
        if token["heredoc"]:
            awaiting_text.append((current, token["end"]))
        elif token["redirect"]:
            redirect = token["redirect"]
        elif token["separator"]:
            found.append(Command())
            while awaiting_text and token["separator"] == "\n":
                fed, end = awaiting_text.pop(0)
                last = re.compile(rf"^\t*{re.escape(end)}$|\Z", re.MULTILINE).search(text, position)
                assert last
                fed.fed, position = text[position : last.start()], last.end()
        elif token["word"]:
            word = _QUOTED.sub(lambda part: "".join(part.groups("")), token["word"])
            if redirect.endswith((">", "|")):
                current.outputs.append(word)
            elif not redirect and (current.words or not (word in _PREFIXES or re.match(r"\w+=", word))):
                current.words.append(word)
            redirect = ""
    return [inner for command in found if command.words or command.outputs for inner in _unwrapped(command)]


def changed_paths(text: str) -> list[str]:
    """The files that a command writes, moves or deletes. A script that it writes or runs is read for them too."""
    paths, folder = [], ""
    for command in commands(text):
        if command.program == "cd":
            folder = posixpath.join(folder, *command.operands[:1])
        named = (*command.outputs, *_operands_changed(command), *_written_by_script(command))
        paths += [posixpath.normpath(posixpath.join(folder, path)) for path in named if path]
    return [path for path in dict.fromkeys(paths) if not re.search(r"[$*?`{\n]|^/dev/|^\.$", path)]


def removed_paths(text: str) -> set[str]:
    """What a command gives to `rm`."""
    removals = (command for command in commands(text) if command.program == "rm")
    return {posixpath.normpath(path) for command in removals for path in command.operands}


def patched_paths(patch: str) -> list[str]:
    """The files that a patch changes, be it a unified diff or in the format of `apply_patch`."""
    return [path for path in dict.fromkeys(map(str.strip, _PATCHED.findall(patch))) if path != "/dev/null"]


def _unwrapped(command: Command) -> list[Command]:
    words = command.words
    is_wrapper = command.program in _SHELLS and len(words) == 3 and words[1] in ("-c", "-lc")
    return commands(words[2]) if is_wrapper and len(words[2]) < 20_000 and not command.outputs else [command]


def _operands_changed(command: Command) -> list[str]:
    operands, options = command.operands, [word for word in command.words if word.startswith("-")]
    match command.program:
        case "tee" | "touch" | "rm" | "mv" | "unlink":
            return operands
        case "cp":
            return operands[-1:]
        case "sed" | "perl" if any(re.match(r"-[Enprs0]*i|--in-place", option) for option in options):
            return operands[max(options.count("-e"), 1) :]  # the first ones are scripts
        case "git" if operands[:1] in (["rm"], ["mv"], ["restore"]) and not {"--cached", "--staged"} & {
            *options
        }:
            return operands[1:]
        case "git" if operands[:1] == ["checkout"] and "--" in options:
            return command.words[command.words.index("--") + 1 :]
        case "patch" | "apply_patch" | "git" if command.program != "git" or operands[:1] == ["apply"]:
            return patched_paths("\n".join([command.fed, *operands]))
    return []


def _written_by_script(command: Command) -> Iterator[str]:
    is_inline = command.program.startswith(("python", "node"))
    if not is_inline and not any(path.endswith((".py", ".js", ".mjs")) for path in command.outputs):
        return
    script = "\n".join([command.fed, *(command.operands if is_inline else ())])
    if targets := ["".join(groups) for groups in _SCRIPT_WRITE.findall(script)]:
        variables = dict(_ASSIGNED.findall(script))
        yield from (target[1:-1] if target[0] in "'\"" else variables.get(target, "") for target in targets)
