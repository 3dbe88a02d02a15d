"""Recognise a step that tests, lints or builds, and strip what belongs to one task."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from tenure.learning.places import is_portable
from tenure.learning.shell import tools
from tenure.learning.shell.parsing import Step, unquoted
from tenure.learning.shell.tools import Job

TARGET = "<target>"
_WHOLE_PROJECT = re.compile(r"\.|\./|(\./|//)\.\.\.|(\./)?(src|lib|tests?|spec)/?")
_SCRIPT = re.compile(r"(run[_-]?)?(tests?|lint|build|checks?|format|fmt)(\.\w+)?")
_TASK_NAME = re.compile(r"[\w:.-]+")
_VERSIONED = re.compile(r"^(python|pip)[\d.]*$")
_LONGEST_NAME = 3  # words in a tool's or a launcher's name: `cargo nextest run`
# Enough for `docker run --rm -v .:/src -w /src -e CI=1 image`, and it bounds the search.
MAX_WRAPPER_WORDS = 12


@dataclass(frozen=True, slots=True)
class Invocation:
    job: Job
    core: tuple[str, ...]  # the same however the command is spelled, whatever its options
    name: tuple[str, ...]  # as typed, up to its arguments
    words: tuple[str, ...]  # as typed, with placeholders for one task's arguments
    partial: bool  # it ran on some files or tests only
    languages: tuple[str, ...]
    directory: str  # where a flag such as `make -C` sent it
    variant: str  # what else a task's name says: `integration` in `test:integration`


@dataclass(frozen=True, slots=True)
class _Head:
    """The words that name the job, before its arguments."""

    job: Job
    core: tuple[str, ...]
    words: tuple[str, ...]
    arguments: Sequence[str]
    languages: tuple[str, ...] = ()
    directory: str = "."
    variant: str = ""


def program_name(word: str) -> str:
    """The program without its folder, and any Python without its version."""
    name = unquoted(word).rpartition("/")[2]
    return _VERSIONED.sub(r"\1", name) if name.startswith(("python", "pip")) else name


def name_parts(name: str) -> set[str]:
    """`test:unit`, `test-unit` and `testUnit` all give test and unit."""
    return {part.lower() for part in re.findall(r"[A-Z]?[a-z\d]+", name)}


@lru_cache(maxsize=1024)  # An agent runs the same few steps again and again.
def recognise(step: Step) -> Invocation | None:
    if step.inline or any(word.partition("=")[0] in tools.IDLE_FLAGS for word in step.words):
        return None
    launcher: tuple[str, ...] = ()
    words = step.words
    while words and (head := _tool(words) or _task(words) or _script(words, launcher)) is None:
        length = _launcher_length(words) or _wrapper_length(words)
        if not length:
            return None
        launcher, words = launcher + words[:length], words[length:]
    if not words or head is None:
        return None
    # An interpreter's or a tool's absolute path is one machine's way to say its name.
    named = tuple(map(_by_name, launcher + head.words))
    if not is_portable(" ".join(named)):
        return None
    arguments, partial = _generalise(head.arguments, head.job)
    # `python -m pytest` and `pytest` are one habit. `uv run pytest` is another.
    environment = [n for n in map(program_name, launcher) if n not in ("python", "bash", "sh")]
    return Invocation(
        job=_refined(head),
        name=named,
        core=(*(n for n in environment if not re.match(r"-|\w+=", n)), *head.core),
        words=(*(s for s in step.env if is_portable(s) and "$" not in s), *named, *arguments),
        partial=partial,
        languages=head.languages,
        directory=head.directory,
        variant=head.variant,
    )


def _by_name(word: str) -> str:
    is_program = re.fullmatch(r"[^=:]+(:\\.*)?", word) and not is_portable(word)
    return posixpath.basename(word) if is_program else word


def _refined(head: _Head) -> Job:
    """A linter can be told to rewrite files, and a formatter not to."""
    if head.job is Job.LINT and not {"--fix", "--write"}.isdisjoint(head.arguments):
        return Job.AUTOFIX
    options = {*head.arguments, *name_parts(head.core[-1])}
    checks = options & {"check", "--check", "--check-only", "--diff", "-l", "-d"}
    if head.job is Job.FORMAT and checks and "-w" not in options:
        return Job.FORMAT_CHECK
    return head.job


def _names(words: Sequence[str]) -> list[tuple[str, ...]]:
    """The first few words as possible names, longest first."""
    name = (program_name(words[0]), *words[1:_LONGEST_NAME])
    return [name[:length] for length in range(len(name), 0, -1)]


def _launcher_length(words: Sequence[str]) -> int:
    length = next((len(name) for name in _names(words) if name in tools.LAUNCHERS), 0)
    while 0 < length < len(words) and words[length].startswith("-"):
        length += 2 if words[length] in tools.VALUED_FLAGS else 1
    names_a_service = length > 0 and words[0].startswith("docker")
    return length + names_a_service


def _wrapper_length(words: tuple[str, ...]) -> int:
    """The words of a program that passes the rest on to a check: `dotenv -e .env --`, `./dev`."""
    program = program_name(words[0])
    if program in tools.RUN_NOTHING:
        return 0
    for length in range(1, min(len(words), MAX_WRAPPER_WORDS + 1)):
        wrapper, rest = words[:length], words[length:]
        if length > 1 and wrapper[-1] in tools.NAMING_VERBS:
            break
        says_to_run = not tools.RUNNING_WORDS.isdisjoint(wrapper)
        if program in tools.MANAGERS and not says_to_run:
            continue
        # A script's name, or a bare `make`, could as well be any program's operand.
        evident = says_to_run or "/" in words[0]
        head = _tool(rest) or _task(rest) or (_script(rest, ()) if evident else None)
        if not is_portable(" ".join(wrapper[1:])):
            break
        if head is None:
            if _launcher_length(rest):
                return length
            continue
        is_a_value = wrapper[-1].startswith("--") and wrapper[-1] not in tools.RUNNING_WORDS
        if len(head.words) > 1 or says_to_run or not (is_a_value or head.core == ("make",)):
            return length
    return 0


def _tool(words: tuple[str, ...]) -> _Head | None:
    for name in _names(words):
        if name in tools.TOOLS:
            job, languages = tools.TOOLS[name]
            length = len(name) + (name[-1] in tools.VALUED_FLAGS)
            return _Head(job, name, words[:length], words[length:], languages)
    return None


def _task(words: tuple[str, ...]) -> _Head | None:
    runner = program_name(words[0])
    if runner not in tools.TASK_RUNNERS:
        return None
    languages = tools.TASK_RUNNERS[runner]
    typed, core, directory = [words[0]], [runner], "."
    rest = list(words[1:])
    while rest:
        word = rest.pop(0)
        if word in tools.FOLDER_FLAGS and rest:
            directory = unquoted(rest.pop(0))
        elif word in tools.VALUED_FLAGS and rest:
            core.append(rest[0])
            typed += [word, rest.pop(0)]
        elif word in ("run", "run-script", "task", "clean") or re.match(r"-|\d+$|\w+=", word):
            typed.append(word)
        else:
            job = None if (runner, word) == ("npm", "ci") else _job_of_task(word)
            if job is None:
                return None
            plain = frozenset().union(*tools.TASK_WORDS.values()) - {"e2e"}
            variant = " ".join(sorted(name_parts(word) - plain))
            return _Head(job, (*core, word), (*typed, word), rest, languages, directory, variant)
    if runner == "make" and "clean" not in typed:
        return _Head(Job.BUILD, tuple(core), tuple(typed), (), languages, directory)
    return None


def _job_of_task(name: str) -> Job | None:
    parts = name_parts(name)
    if not _TASK_NAME.fullmatch(name) or parts & tools.OTHER_TASK_WORDS:
        return None
    if parts & tools.SETUP_WORDS - {"ci"}:
        return None
    return next((job for job, words in tools.TASK_WORDS.items() if parts & words), None)


def _script(words: tuple[str, ...], launcher: tuple[str, ...]) -> _Head | None:
    """A project's own script that is named for its job, such as `scripts/run-tests.sh`."""
    path = posixpath.normpath(words[0])
    name = posixpath.basename(path)
    if not (launcher or "/" in words[0]) or not is_portable(path) or not _SCRIPT.fullmatch(name):
        return None
    if path in ("test.py", "test.js", "check.py"):  # what agents call their experiments
        return None
    job = _job_of_task(name)
    language = tools.LANGUAGE_OF_SUFFIX.get(posixpath.splitext(name)[1])
    languages = (language,) if language else ()
    return _Head(job, (path,), words[:1], words[1:], languages) if job else None


def _generalise(arguments: Sequence[str], job: Job) -> tuple[list[str], bool]:
    """Keep the options, and put placeholders where one task's files and tests were named."""
    kept: list[str] = []
    rest = list(arguments)
    while rest:
        word = rest.pop(0)
        flag, equals, _ = word.partition("=")
        has_value = bool(rest) and not equals and not rest[0].startswith("-")
        if job is Job.TEST and flag in tools.SELECTORS and (equals or has_value):
            kept.append(f"{flag}=<name>" if equals else f"{flag} <name>")
            del rest[:has_value]
        elif word.startswith("-"):
            if has_value and (flag in tools.VALUED_FLAGS or rest[0][:1].isdigit()):
                word = f"{word} {rest.pop(0)}"
            if is_portable(word) and "$" not in word:
                kept.append(word)
        elif _WHOLE_PROJECT.fullmatch(word) or (job is not Job.TEST and word.isidentifier()):
            kept.append(word)
        elif TARGET not in kept:
            kept.append(TARGET)
    return kept, any(word.endswith((TARGET, "<name>")) for word in kept)
