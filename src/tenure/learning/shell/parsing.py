"""A command line as the plain steps it runs."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from tenure.learning.shell.tools import READERS

# Longer lines are scripts or file contents, and nobody wants those back as advice.
MAX_COMMAND_CHARS = 4_000
# Bounds the work of pairing one line's steps with another's.
MAX_STEPS = 40

_BASH = Language(tree_sitter_bash.language())
_GROUPS = {"program", "list", "pipeline", "redirected_statement", "compound_statement", "subshell"}
_OPERATORS = {"&&", "||", "|", "|&", "&"}
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
# These change how a command is timed or scheduled, never what it does.
TRANSPARENT = {"env", "time", "timeout", "gtimeout", "nice", "nohup", "exec", "stdbuf"}
_WRAPPER_OPTION = re.compile(r"-\S+|\d+(\.\d+)?[smh]?")
SHELLS = {"bash", "sh", "zsh"}
# At the end of a pipe, these change only what is shown.
_FILTERS = READERS - {"xargs"}


@dataclass(frozen=True, slots=True)
class Step:
    """One simple command. Words keep their quoting, so joining them gives valid shell."""

    words: tuple[str, ...]
    env: tuple[str, ...] = ()
    directory: str = "."  # where earlier `cd`s on the line have led
    writes: bool = False  # redirects its output into a file that is not a log
    inline: bool = False  # is fed a here-document
    proven: bool = True  # the line's exit 0 means that this step exited 0
    awaited: bool = True  # it surely ran, and in the foreground
    pipeline: tuple[str, ...] = ()  # the whole of it, if it pipes into more than a filter

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2]


def unquoted(word: str) -> str:
    return word.strip("'\"")


@lru_cache(maxsize=1)  # A line is read for its steps, and then for its spellings.
def syntax_tree(command: str) -> Node:
    return Parser(_BASH).parse(command.replace("\r\n", "\n").encode(errors="replace")).root_node


def parse(command: str) -> list[Step] | None:
    """The line's steps in order, or None if it is too long or is not valid shell."""
    if len(command) > MAX_COMMAND_CHARS:
        return None
    root = syntax_tree(command)
    if root.has_error:
        return None
    steps = _steps(root)
    if len(steps) == 1 and (script := _script_of(steps[0])) is not None:
        return parse(f"cd {steps[0].directory} && {script}")
    return steps if len(steps) <= MAX_STEPS else None


def _script_of(step: Step) -> str | None:
    """The quoted text of `bash -lc '...'`, which is how some agents run everything."""
    match step.words:
        case (_, "-c" | "-lc", script) if step.program in SHELLS and script[0] in "'\"":
            # In `sh -c "$(curl ...)"`, what runs is the download and not the text.
            return script[1:-1] if "\\" not in script and script[1:3] != "$(" else None
    return None


def _leaves(root: Node) -> Iterator[Node]:
    """Commands, operators and redirections in reading order, without recursion."""
    stack = [root]
    while stack:
        node = stack.pop()
        if node.type in _GROUPS:
            stack.extend(reversed(node.children))
        elif node.type != "comment":
            yield node


def _steps(root: Node) -> list[Step]:
    steps: list[Step] = []
    places = ["."]  # a subshell's `cd` ends with it
    exported: tuple[str, ...] = ()
    joint = "&&"
    pipe_start = 0
    for node in _leaves(root):
        if node.type == "(":
            places.append(places[-1])
        elif node.type == ")":
            places.pop()
        elif node.type in _OPERATORS:
            joint = node.type
            if joint == "&" and steps:
                steps[-1] = replace(steps[-1], awaited=False)
        elif node.type.endswith("_redirect"):
            if steps:
                steps[-1] = _redirected(steps[-1], node)
        elif node.is_named:
            step = _step(node, places[-1], exported)
            if joint != "&&":
                steps = [replace(s, proven=False) if s.proven else s for s in steps]
            if step.words[0] in ("cd", "pushd"):
                target = unquoted(step.words[-1]) if step.words[1:] else "~"
                places[-1] = posixpath.normpath(posixpath.join(places[-1], target))
            else:
                if step.words[0] == "export":
                    exported += step.words[1:]
                if joint not in ("|", "|&"):
                    pipe_start = len(steps)
                steps.append(replace(step, awaited=False) if joint == "||" else step)
                if 1 < len(steps) - pipe_start <= MAX_STEPS and step.program not in _FILTERS:
                    steps[pipe_start:] = _piped(steps[pipe_start:])
            joint = ";"
    return steps


def _piped(steps: list[Step]) -> list[Step]:
    words = tuple(word for step in steps for word in ("|", *step.env, *step.words))[1:]
    return [replace(step, pipeline=words) for step in steps]


def _step(node: Node, directory: str, exported: tuple[str, ...]) -> Step:
    if node.type not in ("command", "declaration_command"):
        # A loop, a condition or an assignment: something ran, but nothing that can be named.
        return Step((":",), directory=directory)
    words = [text_of(child) for child in node.children if not child.type.endswith("_redirect")]
    env = list(exported)
    wrapped = False
    while len(words) > 1:
        if _ASSIGNMENT.match(words[0]):
            env.append(words[0])
        elif words[0] in TRANSPARENT:
            wrapped = True
        elif not (wrapped and _WRAPPER_OPTION.fullmatch(words[0])):
            break
        del words[0]
    return Step(tuple(words), tuple(env), directory)


def _redirected(step: Step, redirect: Node) -> Step:
    text = text_of(redirect).partition("\n")[0]
    target = re.search(r">>?\s*([^\s&>]\S*)", text)
    is_log = target is None or re.search(r"^/dev/|\.(log|out)$", target[1]) is not None
    return replace(
        step,
        writes=step.writes or not is_log,
        inline=step.inline or redirect.type == "heredoc_redirect",
    )


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
