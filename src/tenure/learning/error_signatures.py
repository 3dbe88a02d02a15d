"""The line of an output that names what went wrong, and its signature."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from tenure.core.phrases import cut_to, within_quotes
from tenure.learning.places import without_paths
from tenure.learning.quoting import UNSPACED, quotable
from tenure.learning.shell.effects import Effect, effect_of
from tenure.learning.shell.invocations import recognise
from tenure.learning.shell.parsing import Step, parse, unquoted

# Enough to recognise an error by, and too little to smuggle a paragraph into advice.
MAX_QUOTE_CHARS = 120
# Lines are cut here before any expression reads them, which bounds the time per line.
MAX_LINE_CHARS = 400
# A program that fails after saying this little has said why, whatever words it chose.
MAX_TERSE_LINES = 3
# Test runners follow their verdict with a few lines of counts and times.
MAX_SUMMARY_LINES = 6
# A line of several steps can print an error for each. Later ones mostly follow from the first.
MAX_ERRORS = 5

_ESCAPES = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# Who is speaking: a shell and its line number, a task runner's label, pytest's margin.
_SPEAKER = re.compile(
    r"^(?:(?:\S*\b(?:ba|z|da)?sh|\(eval\)):(?: ?(?:line )?\d+:)? |\[[\w:. -]+\] |E {2,})+"
)
# Shells, and programs that start others, each word this in their own way.
_NOT_FOUND = re.compile(
    r"^command not found: (\S+)$|^(?:\S+: (?:(?:line )?\d+: )?)?(\S+): (?:[Cc]ommand )?not found$"
    r"|^(?:env|g?make(?:\[\d+\])?): \W?([\w+-]+)\W?: No such file or directory$"
    r"|\bexec: \W([\w.+-]+)\W: executable file not found"
    r"|'([\w.+-]+)' is not recognized as (?:an internal|the name|a name)"
)
# Which script met the error is no part of it.
_SCRIPT = re.compile(
    r"^[\w./-]+: line \d+: |^[\w/-]*[./][\w./-]+: (?=(?i:error|fatal): (?!the following))"
    r"|(?<=['\"]) (?:imported )?from \S+\.[cm]?[jt]sx?\W?$"
)
# Words that name a cause outside the code being written.
_CAUSE = re.compile(
    r"not found|no module named|no such (file|command|option|table)|permission denied"
    r"|(cannot|can't|could not|couldn't|unable to|failed to) (find|open|load|resolve|connect|import"
    r"|locate|create|initiali[sz]e|determine)|unrecogni[sz]ed|unexpected argument"
    r"|(unknown|invalid|illegal|unsupported) (sub)?(command|option|flag|argument)"
    r"|not (set|installed|permitted|trusted|recogni[sz]ed|configured|supported|running|defined)"
    r"|\bmissing\b|no required module"
    r"|connection refused|must be set|is required|\brequires\b|no rule to make"
    r"|out of (date|memory|sync)|\bneeded\b|read-only file system|enoent|eacces|econnrefused"
)
_LABELLED = re.compile(
    r"^([\w./-]+:? ){0,2}(?i:error|fatal|panic|err!)(\[\w+\])?[: ]"
    r"|^[\w.]*(Error|Exception)\b[^:(]*: |^E: |^\W*ERR_[A-Z_]+"
)
# A compiler gives a place in the code even when what is missing is a dependency.
_PLACE_OF_IMPORT = re.compile(
    r"^\S+\.\w+[:(][\d:,)]+ (?:- )?(?=.*(?:\b(?:module|crate)\b|No such file or directory))"
)
_UNHELPFUL = re.compile(
    # A test's verdict, a ruler, or source code quoted in a trace.
    r"^\W*(FAIL|FAILED|PASS|PASSED|ok|RUN|SKIP\w*)\b|^ERROR:? \S+( \(\S+\))?$|^ERROR \S+ - "
    r"|^[=_-]{3}|^[✓✔✗✕\u00d7●>+#|]|^\((pass|fail)\)|^\d+ +\|"
    r"|^(raise|throw|return|assert|except|if|File|at|def) "
    # A fault in the code being written.
    r"|^\S+\.\w+[:(]\d+[:,)]|Assertion|(Syntax|Indentation|Name|Type|Attribute|Reference)Error"
    r"|error\[E\d+\]"
    # Only that something failed.
    r"|\*\*\* .*Error \d|(?i:exit(ed with)? (code|status)|could not compile|failed to push"
    r"|(task|command|tests?|build|script|job|compilation) failed|ELIFECYCLE"
    r"|while (importing|loading)|during collection|error collecting"
    r"|(something went wrong|an (unexpected )?error occurred|unknown error)\W*$)"
    # Remarks beside the error.
    r"|(?i:warning|\bwarn\b|^(hint|note|usage|help)\b|^\S+ usage:|^exception ignored"
    r"|complete log|^npm \S+ (code|errno|syscall|path) )"
)
_OPENING_VERDICT = re.compile(
    r"\W*(FAIL|FAILED|FAILURE)\b|Traceback |\S+\.\w+[:(]\d+[:,]\d+\)?:? (?!warning)"
)
_VERDICT = re.compile(
    r"\b[1-9]\d* (fail(ed|ing|ures?)?|errors?|issues?|problems?)\b|\berror TS\d"
    r"|\*\*\* .*Error \d|BUILD FAIL| FAILED\b"
)
# Each of those has one of these, which are found ten times as fast.
_OF_A_VERDICT = re.compile(r" (fail|error|issue|problem|TS|FAIL)|\*\*\* ")
_COMPLAINANT = re.compile(r"[\w./-]+: |command not found")
_NO_MODULE = re.compile(r"No module named '?([\w.]+)")
_NO_PACKAGE = re.compile(
    r"(?i)(?:no module named|can(?:no|')t (?:find|resolve) (?:module|package)"
    r"|cannot load such file --) ['\"]?([\w@][\w@./-]*)"
)
# Usually a fault in the code being written. That another command gets past it shows otherwise.
_CRASH = re.compile(r"(?:Type|Attribute|Reference|Syntax)Error: ")
_TESTS_RAN = re.compile(r"^Ran [1-9]\d* tests? in ")
# A named test that failed, an assertion with a message, or a checker's finding in a file.
_SYMPTOM = re.compile(
    r"^\W*(FAIL(ED)?:|FAILED|\(fail\)) \S*\w{3}|^[✗✕●] \w|^test \S+ \.\.\. FAILED"
    r"|^AssertionError: \w+ \w|^\S+\.\w+[:(]\d+[:,\d]*\)?: (?!warning)\S+ \S"
)
_PASS = re.compile(
    r"^\W*(ok|OK|PASS|PASSED)\b|\b[1-9]\d* (tests? )?pass(ed|ing)?\b|\btest result: ok"
    r"|(?i:\ball (tests|checks) passed|\bbuild succe)"
)
_UNFINISHED = re.compile(
    r"(?i)\b(in (the )?background|still running|process running|timed out|interrupt(ed)?|killed"
    r"|terminated|aborted|cancell?ed|segmentation fault)\b|KeyboardInterrupt|\^C|(\.\.\.|…)$"
)
_MISSING_PATH = re.compile(r"(?i)no such file|not found|does not exist|can(no|')t (open|find|acc)")
_VARIABLE_PART = re.compile(
    r"\b(?:0x)?(?=[a-f]*\d)[0-9a-f]{7,}\b|(?<![\w.])\d+(?:[.-]\d+)*(?:m?s)?\b"
)


@dataclass(frozen=True, slots=True)
class Error:
    signature: str
    line: str
    missing_program: bool = False
    missing: str = ""  # the program, module or package that is not there

    @property
    def quote(self) -> str:
        """The line as advice may show it: short, and unable to close its own quotes."""
        return cut_to(within_quotes(self.line), MAX_QUOTE_CHARS)

    def names(self, word: str) -> bool:
        name = re.escape(without_paths(unquoted(word)))
        return re.search(rf"(?<![\w-]){name}(?![\w-])", _spaced(self.line)) is not None


def error_signature(command: str, output: str) -> str | None:
    """The `trigger_key` of the fixes for this failure, or None if it names no reusable error."""
    if ends_in_a_pass(output):
        return None
    error = find_error(parse(command) or [], output)
    return error.signature if error else None


def find_error(steps: Sequence[Step], output: str) -> Error | None:
    line = _telling_line(output)
    return _error(steps, line) if line else None


@lru_cache(maxsize=1)  # One miner after another asks about the same output.
def _telling_line(output: str) -> str | None:
    return _most_telling([_PLACE_OF_IMPORT.sub("", line) for line in _lines(output)])


def find_obstacle(steps: Sequence[Step], output: str) -> Error | None:
    """What a fix is filed under: the error, or else a crash that looks like the code's fault."""
    return _obstacle(steps, _lines(output), find_error(steps, output))


def _obstacle(steps: Sequence[Step], lines: Sequence[str], error: Error | None) -> Error | None:
    if error and (error.missing or _LABELLED.match(error.line) or _is_complaint(error.line)):
        return error
    crash = next((x for x in lines if _CRASH.match(x) and _detail(x) > 3), None)
    return _error(steps, crash) if crash else error


def failure_keys(steps: Sequence[Step], output: str) -> list[str]:
    """Every key under which advice for this failure may be filed."""
    lines = _lines(output)
    placeless = [_PLACE_OF_IMPORT.sub("", line) for line in lines]
    distinct = list(dict.fromkeys(placeless))
    causes = [line for line in distinct if _is_labelled_cause(line)][:MAX_ERRORS]
    telling = _most_telling(placeless)
    of_line = {line: _error(steps, line) for line in {telling, *causes} if line}
    main = of_line.get(telling or "")
    found = _obstacle(steps, lines, main), main, _symptom(steps, lines, main)
    errors = [error for error in (*found, *map(of_line.get, causes)) if error]
    # Earlier releases left the script's name in the key.
    once = telling if distinct == placeless else _most_telling(distinct)
    printed = [once] if once and errors else []
    former = (_signature("error", " ".join(line.split())) for line in printed)
    return list(dict.fromkeys([*(error.signature for error in errors), *former]))


def _error(steps: Sequence[Step], line: str) -> Error | None:
    line = " ".join(quotable(line).split())
    if absent := _NOT_FOUND.search(line):
        program = absent[absent.lastindex or 0]
        line = f"{program}: command not found"
        return Error(_signature("error", line), line, missing_program=True, missing=program)
    if _only_looks(steps) or _is_guessed_path(steps, line):
        return None
    # One missing module is one error, whoever reports it.
    module, package = _NO_MODULE.search(line), _NO_PACKAGE.search(line)
    gist = f"no module named {module[1]}" if module else _SCRIPT.sub("", line)
    return Error(_signature("error", gist), line, missing=package[1] if package else "")


def find_symptom(steps: Sequence[Step], output: str) -> Error | None:
    """How to know this failure again, even if it is the code's fault: its error, or its test."""
    return _symptom(steps, _lines(output), find_error(steps, output))


def _symptom(steps: Sequence[Step], lines: Sequence[str], error: Error | None) -> Error | None:
    symptoms = (quotable(line) for line in lines if _SYMPTOM.search(line))
    line = error.line if error else next(symptoms, None)
    if line is None or _only_looks(steps):
        return None
    line = " ".join(
        re.sub(r"(?<=\w)[:(]\d+[:,\d]*\)?(?=:)|[(\[][\d.]+ ?m?s[)\]]", "", line).split()
    )
    return Error(_signature("symptom", line), line)


@lru_cache(maxsize=1)
def shows_failure(output: str) -> bool:
    """Whether an output reads as a failure, for when the exit code is hidden or unknown."""
    return any(
        _is_verdict(line) or _LABELLED.match(line) or _is_complaint(line) for line in _lines(output)
    )


def shows_success(output: str) -> bool:
    """Whether an output with no failure in it is that of a finished command. Silence is not."""
    ending = _lines(output)[-MAX_TERSE_LINES:]
    if not ending or _UNFINISHED.search(ending[-1]):
        return False
    return any(map(_PASS.search, ending)) or not any(map(_names_a_cause, ending))


def ran_tests(output: str) -> bool:
    """Whether some tests passed, so that the runner started, whatever became of the others."""
    ending = _lines(output)[-MAX_SUMMARY_LINES:]
    # unittest counts a module that it could not import as a test.
    counted = any(map(_TESTS_RAN.match, ending)) and "_FailedTest" not in output
    return counted or any(map(_PASS.search, ending))


def ends_in_a_pass(output: str) -> bool:
    """Whether the last word is that all went well, so that any error before it was only logged."""
    lines = _lines(output)
    for line in reversed(lines[-MAX_SUMMARY_LINES:]):
        if _LABELLED.match(line) or _names_a_cause(line):
            break
        if _PASS.search(line):
            return not any(map(_is_verdict, lines))
    return False


def _signature(prefix: str, line: str) -> str:
    # Stored keys were made so: with all that looks like a path cut, which a quote may keep.
    gist = _VARIABLE_PART.sub("#", without_paths(line).lower())
    digest = hashlib.sha256(gist.encode(errors="replace"))
    return f"{prefix}:{digest.hexdigest()[:24]}"


@lru_cache(maxsize=1)
def _lines(output: str) -> Sequence[str]:
    cut = [line[:MAX_LINE_CHARS] for line in output.splitlines()]
    # Few lines have an escape or a speaker, and the expressions take longest to say so.
    lines = [(x if x.isprintable() else _ESCAPES.sub("", x)).strip() for x in cut]
    return [_SPEAKER.sub("", x) if "sh:" in x or x[0] in "([E" else x for x in lines if x]


def _is_verdict(line: str) -> bool:
    return bool(
        _OPENING_VERDICT.match(line) or (_OF_A_VERDICT.search(line) and _VERDICT.search(line))
    )


def _names_a_cause(line: str) -> bool:
    # Several times quicker than an expression that ignores case.
    return _CAUSE.search(line.lower()) is not None


def _is_complaint(line: str) -> bool:
    """A program speaking in its own name, as in `make: *** No rule to make target`."""
    return bool(_COMPLAINANT.match(line) and _names_a_cause(line) and not _UNHELPFUL.search(line))


def _is_labelled_cause(line: str) -> bool:
    labelled = _LABELLED.match(line) and _names_a_cause(line) and not _UNHELPFUL.search(line)
    return bool(labelled) or _is_complaint(line)


def _most_telling(lines: Sequence[str]) -> str | None:
    """A labelled cause, else any labelled error, else any cause, else a terse output's start."""
    # Most lines are neither, and the search for what is unhelpful is the slowest.
    causes = (line for line in lines if _names_a_cause(line) and not _UNHELPFUL.search(line))
    labelled = (
        line
        for line in lines
        if _LABELLED.match(line) and _detail(line) >= 2 and not _UNHELPFUL.search(line)
    )
    terse = len(lines) <= MAX_TERSE_LINES and not any(
        _UNHELPFUL.search(line) or _is_verdict(line) for line in lines
    )
    sentences = [line for line in lines if _detail(line) >= 4] if terse else []
    return next(chain(filter(_is_labelled_cause, lines), labelled, causes, sentences), None)


def _detail(line: str) -> int:
    """How many words say more than that something failed. `Error: 1` has none."""
    if not line.isascii():  # Some scripts write their vowels as marks, which end no word.
        line = "".join("a" if unicodedata.category(c)[0] == "M" else c for c in line)
    words = re.findall(r"[^\W\d_]{2,}", _spaced(line))
    return sum(not re.fullmatch(r"(?i)error|fatal|failed|failure", word) for word in words)


def _spaced(line: str) -> str:
    """Where a script has no spaces, about two characters make a word."""
    return re.sub(f"[{UNSPACED}]{{1,2}}", lambda word: f" {word[0]:ー<2} ", line)


def _only_looks(steps: Sequence[Step]) -> bool:
    # A loop or a condition is not looked into, and may have run anything.
    return bool(steps) and all(
        step.program != ":" and effect_of(step, recognise(step)) is Effect.LOOKS for step in steps
    )


def _is_guessed_path(steps: Sequence[Step], line: str) -> bool:
    if not _MISSING_PATH.search(line):
        return False
    words = [word for step in steps for word in step.words[1:] if re.search(r"[./]\w", word)]
    words += [step.program for step in steps if re.search(r"\.[a-z]+$", step.program)]
    names = (unquoted(word).partition("::")[0].rstrip("/").rpartition("/")[2] for word in words)
    return "cd:" in line or any(Error("", line).names(name) for name in names if name)
