"""Every simple command on a line, with each way in which a rule might name it.

Unlike `parsing`, it reads all it can: a rule holds in a loop, a substitution or a long script.
"""

import posixpath
import re
import shlex
from functools import lru_cache
from itertools import pairwise, takewhile
from typing import NamedTuple

from tree_sitter import Node

from tenure.learning.shell import tools
from tenure.learning.shell.invocations import MAX_WRAPPER_WORDS, program_name
from tenure.learning.shell.parsing import SHELLS, TRANSPARENT, syntax_tree, text_of, unquoted

Words = tuple[str, ...]

# `bash -c` inside `bash -c` happens. Deeper, the quoting is beyond any agent.
MAX_SHELL_DEPTH = 3
# No rule names more leading words than this, and it bounds the work on a long list of files.
MAX_WORDS = 30

_RUNS_THE_REST = TRANSPARENT | tools.words("sudo doas xargs command builtin watch")
_KNOWN = frozenset(
    {name[0] for name in (*tools.TOOLS, *tools.LAUNCHERS)}
    | {*tools.TASK_RUNNERS, *tools.MANAGERS, *tools.RUN_NOTHING}
)
_WITH_SUBCOMMANDS = frozenset(
    {name[0] for name in tools.TOOLS if name[1:]} | {*tools.TASK_RUNNERS, *tools.MANAGERS, "git"}
) - {"node"}
_SUBSHELLS, _REDIRECTS = {"subshell", "command_substitution"}, {"heredoc_redirect", "file_redirect"}
_READ = _SUBSHELLS | _REDIRECTS | {"command", "declaration_command"}
_SUBCOMMAND = re.compile(r"[a-z][a-z\d:_-]{0,30}")
_SETTING = re.compile(r"\w+=")
_WRAPPER_OPTION = re.compile(r"[-+].*|\w+=.*|[\d.]+[smh]?|\{\}", re.DOTALL)
_WINDOWS_PATH = re.compile(r"[\w.:-]+(\\[\w.-]+)+")
_WINDOWS_SUFFIX = re.compile(r"(?i)(?<=\w)\.(exe|cmd|bat)$")
# The flag after which each shell takes a script.
_SCRIPT_FLAGS = dict.fromkeys(SHELLS, "-[a-z]*c") | {
    "cmd": "/[cC]",
    **dict.fromkeys(("powershell", "pwsh"), "(?i)-c(ommand)?"),
}
# Options that come before a subcommand, as in `git -C web push`, and take a value.
_VALUED = tools.FOLDER_FLAGS | tools.VALUED_FLAGS | tools.words("-u -R -I --repo --git-dir")


class Spelling(NamedTuple):
    words: Words
    # The first word may be an unknown program's operand, so one word alone proves nothing.
    guessed: bool = False


class Command(NamedTuple):
    text: str  # as typed, with its here-document
    spellings: tuple[Spelling, ...]
    directory: str  # where earlier `cd`s, or a flag such as `make -C`, have led

    @property
    def settings(self) -> Words:
        return tuple(takewhile(_SETTING.match, self.spellings[0].words))

    @property
    def typed(self) -> Words:
        return self.spellings[0].words[len(self.settings) :] or self.settings

    @property
    def core(self) -> Words:
        """Without its wrappers, and without the options that come before a subcommand."""
        return next(words for words, guessed in self.spellings[::-1] if not guessed)

    @property
    def name(self) -> Words:
        """The program and its subcommands: `cat`, `git show`, `npm run lint`, `gh pr create`."""
        program, *rest = self.core
        depth = 2 if program not in _KNOWN or program == "gh" else int(program in _WITH_SUBCOMMANDS)
        depth += depth == 1 and rest[:1] in (["run"], ["compose"], ["stash"], ["pip"], ["mod"])
        return (program, *takewhile(_SUBCOMMAND.fullmatch, rest[:depth]))

    def option(self, flag: str) -> str:
        """The flag with its value, if the next word looks like one."""
        words = self.typed
        after = words[words.index(flag) + 1 :][:1] if flag in words and "=" not in flag else ()
        return " ".join([flag, *filter(re.compile(r"\w[\w,-]{0,39}").fullmatch, after)])


def commands_in(line: str, directory: str = ".", depth: int = 0) -> list[Command]:
    """In the order in which they are written."""
    found: list[tuple[Node, Command]] = []
    # A subshell's `cd` ends with it.
    places = [(len(line) * 4 + 1, directory)]
    stack = [syntax_tree(line)]
    if stack[0].has_error and _has_open_quote(line):
        return []
    while stack:
        node = stack.pop()
        stack.extend(reversed(node.named_children))
        if (kind := node.type) not in _READ:
            continue
        while node.start_byte >= places[-1][0]:
            places.pop()
        if kind in _SUBSHELLS:
            places.append((node.end_byte, places[-1][1]))
        elif kind in _REDIRECTS:
            _attach(node, found)
        elif words := _words(node):
            end, here = places[-1]
            spellings = _spellings(words)
            found.append((node, Command(text_of(node), spellings, _moved(here, words))))
            if words[0] in ("cd", "pushd"):
                places[-1] = end, posixpath.normpath(posixpath.join(here, (*words, "~")[1]))
            elif depth < MAX_SHELL_DEPTH and (script := _script(spellings)):
                found[-1:] = [(node, inner) for inner in commands_in(script, here, depth + 1)]
    return [command for _, command in found]


def _has_open_quote(line: str) -> bool:
    """No shell runs such a line. One of several lines may only have been cut short for storing."""
    try:
        return "\n" not in line and not shlex.split(line, comments=True)
    except ValueError:
        return True


def _words(node: Node) -> Words:
    parts = [c for c in node.children if not c.type.endswith("_redirect")][:MAX_WORDS]
    texts = list(map(text_of, parts))
    if texts and _WINDOWS_PATH.fullmatch(texts[0]):
        texts[0] = texts[0].replace("\\", "/")
    return tuple(t[1:-1] if t[:1] in "'\"" and t[-1:] == t[:1] else unquoted(t) for t in texts)


def _attach(redirect: Node, found: list[tuple[Node, Command]]) -> None:
    """The grammar hangs a redirection on the whole list. It belongs to the step before it."""
    recent = range(max(0, len(found) - MAX_WORDS), len(found))
    before = [n for n in recent if found[n][0].end_byte <= redirect.start_byte]
    if not before or (redirect.parent and redirect.parent.type == "command"):
        return
    node, command = found[n := max(before, key=lambda n: (found[n][0].end_byte, n))]
    bodies = [text_of(child) for child in redirect.children if child.type == "heredoc_body"]
    more = f"\n{bodies[0]}" if bodies else f" {text_of(redirect)}"
    found[n] = node, command._replace(text=command.text + more)


def _moved(directory: str, words: Words) -> str:
    for flag, value in pairwise(words):
        if flag in tools.FOLDER_FLAGS and program_name(words[0]) in {"git", *tools.TASK_RUNNERS}:
            return posixpath.normpath(posixpath.join(directory, value))
    return directory


def _script(spellings: tuple[Spelling, ...]) -> str | None:
    for program, *rest in (words for words, _ in spellings if words[0] in _SCRIPT_FLAGS):
        for n, flag in enumerate(rest[:-1]):
            if re.fullmatch(_SCRIPT_FLAGS[program], flag):
                script = rest[n + 1] if program in SHELLS else " ".join(rest[n + 1 :])
                return script.replace('\\"', '"')
            if program in SHELLS and flag[:1] != "-" and flag != "pipefail":
                break  # a script's file, whose own flags follow
    return None


@lru_cache(maxsize=1024)  # An agent runs the same few steps again and again.
def _spellings(words: Words) -> tuple[Spelling, ...]:
    found: list[Spelling] = []
    for _ in range(MAX_WRAPPER_WORDS):
        named = (_program(words[0]), *words[1:])
        has_subcommands = named[0] in _WITH_SUBCOMMANDS or named[0] == "gh"
        core = (named[0], *_past_options(words[1:])) if has_subcommands else named
        plain = (words[0].removeprefix("./"), *words[1:])
        # A project's own script is known by its path.
        last = plain if "/" in plain[0].lstrip("/~.$") and plain[0][0].isalnum() else core
        found += map(Spelling, [*dict.fromkeys([words, plain, named, core]), last])
        if not (rest := _wrapped(named, words)):
            break
        words = rest
    if named[0] not in _KNOWN and words[1:]:
        found.append(Spelling(words[1:], guessed=True))
    return tuple(found)


def _program(word: str) -> str:
    return _WINDOWS_SUFFIX.sub("", posixpath.basename(word) or word)


def _past_options(words: Words) -> Words:
    while words and _WRAPPER_OPTION.fullmatch(words[0]) and words[0] != "--":
        words = words[2 if words[0] in _VALUED else 1 :]
    return words[words[:1] == ("--",) :]


def _wrapped(named: Words, words: Words) -> Words:
    """The command that this one runs, if it runs one."""
    named = (program := program_name(named[0]), *named[1:])
    if _SETTING.match(words[0]):
        return words[1:]
    if program in _RUNS_THE_REST:
        return () if named[:2] == ("command", "-v") else _past_options(words[1:])
    if program in tools.RUN_NOTHING or not tools.NAMING_VERBS.isdisjoint(words[1:2]):
        return ()
    runs = program not in _KNOWN or not tools.RUNNING_WORDS.isdisjoint(words[1:2])
    is_task = program in tools.TASK_RUNNERS and words[1:2] == ("run",)
    if "--" in words and runs and not is_task:
        return words[words.index("--") + 1 :]
    for length in (3, 2, 1):
        if named[:length] in tools.LAUNCHERS and program not in SHELLS:
            return _past_options(words[length:])[program.startswith("docker") :]
    if program in SHELLS:
        return words[1:] if words[1:] and not words[1].startswith("-") else ()
    rest = _past_options(words[1:])
    return (
        rest if program not in _KNOWN and rest and program_name(_program(rest[0])) in _KNOWN else ()
    )
