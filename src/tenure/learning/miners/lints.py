"""The `lint` miner: the linter's rules that a session's own edits broke, by kind of file."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from tenure.core.pattern import Kind
from tenure.learning.actions import SessionEvent
from tenure.learning.checks.calls import Call, Turn
from tenure.learning.error_signatures import MAX_LINE_CHARS
from tenure.learning.miners.proposals import proposal
from tenure.learning.sightings import Sighting

# One line holds this many, and in real sessions the commonest five were a third of all.
MAX_NAMED = 5
# What is kept of one session.
MAX_RULES, MAX_FILES = 30, 1_000

# A path may have spaces, brackets and a drive. Only the file's name is kept.
_PLACE = re.compile(
    r"^(?:--> |In |\[[\w:. -]+\] )?(?:(?:\w:)?[^:]{0,300}[/\\])?"
    r"(?P<file>[\w.@+\[\]-]{1,200}\.\w{1,6})(?::\[?\d+|\(\d+,| line \d+|$)"
)
# How linters name the rule, on the line of the place or just before or after it.
_RULE = re.compile(
    # golangci-lint, pylint, ktlint, SwiftLint
    r":\d+:\d+: (?!error: [^A-Z]).* \((?P<after>[a-z][a-z\d_:-]{2,60})\)$"
    r"|:\d+: .* \[(?P<square>[A-Z][a-z]\w{3,50}|[a-z]+(?:-[a-z\d]+){2,6})\]$"  # Checkstyle, detekt
    r"|\d\] \(\w+\) (?P<maven>[A-Z]\w{3,50}): "  # Checkstyle under Maven
    r"|\d\): (?:warning|error) (?P<analyser>(?:CA|SA|IDE)\d{4}): "  # .NET
    r"|(?:^|:\d+: )(?P<code>[A-Z]{1,5}\d{3,4}) \S"  # ruff, flake8
    r"|^\d+:\d+ +(?i:error|warning):? .*  (?P<last>[a-z@][\w@/-]{2,60})$"  # eslint, stylelint
    r"|:\d+ (?P<path>lint/\w+/\w{3,50})"  # biome
    r"|:\d+: [CWEF]: (?:\[\w+\] )?(?P<cop>\w{3,20}/\w{3,50}):"  # rubocop
    r"|clippy/\S{0,40}index\.html#(?P<anchor>\w{3,50})"
    r"|\^ (?P<shell>SC\d{4})"
)
# Each branch starts with a plain character, so that the search skips from one such to the next.
_MAY_HAVE_ONE = re.compile(r"\.\w{1,6}(:\[?\d|\(\d| line \d|\x1b)|:(?<=\d:)\d+ +(?i:error|warning)")
_READS = re.compile(r"\s*(rg|grep|cat|sed|git (grep|diff|show|log))\b")
_COLOUR = re.compile(r"\x1b\[[\d;]{0,30}m")
# The compiler's errors and the formatter's differences, which some linters pass on.
_NOT_RULES = {"typecheck", "compile", "gofmt", "gofumpt", "goimports", "gci", "E999", "E902"}


class LintMiner:
    def __init__(self) -> None:
        self._edited: set[str] = set()
        self._broken: dict[str, dict[str, SessionEvent | None]] = defaultdict(dict)

    def see(self, seen: Call | Turn) -> None:
        if not isinstance(seen, Call):
            return
        if seen.edited and len(self._edited) < MAX_FILES:
            self._edited.add(posixpath.basename(seen.edited))
        elif seen.line and self._edited and not _READS.match(seen.line):
            if not _MAY_HAVE_ONE.search(seen.output):
                return
            for name, rule in _findings(seen.output):
                rules = self._broken[posixpath.splitext(name)[1]]
                # What was there before is not the agent's doing.
                if name in self._edited and rule not in _NOT_RULES and len(rules) < MAX_RULES:
                    rules.setdefault(rule, seen.event)

    def sightings(self) -> list[Sighting]:
        found = (
            proposal(
                Kind.LINT,
                suffix,
                lint_advice(suffix, [*rules]),
                [*rules.values()][:1],
                None,
                [*rules],
            )
            for suffix, rules in self._broken.items()
            if rules
        )
        return list(filter(None, found))


def lint_key(path: str) -> str:
    return f"lint:{posixpath.splitext(path)[1]}"


def recurring(sessions: Sequence[Sequence[str]]) -> list[str]:
    """The rules that more than one of these sessions broke, commonest first."""
    counts = Counter(rule for rules in sessions for rule in rules)
    return sorted((r for r in counts if counts[r] > 1), key=lambda r: (-counts[r], r))[:MAX_NAMED]


def lint_advice(suffix: str, rules: Sequence[str]) -> str:
    names = ", ".join(f"`{rule}`" for rule in rules[:MAX_NAMED])
    return f"Edits to `*{suffix}` files here keep breaking these lint rules: {names}."


def _findings(output: str) -> Iterator[tuple[str, str]]:
    """Each file's name, with a rule that it broke."""
    name, waiting = "", ""
    for line in output.splitlines():
        line = _COLOUR.sub("", line[:MAX_LINE_CHARS]).strip()
        if place := _PLACE.match(line):
            name = place["file"]
            if waiting and line.startswith("-->"):
                yield name, waiting
        waiting = ""
        if rule := _RULE.search(line):
            if rule["code"] and not place:  # its place is on the next line
                waiting = rule["code"]
            elif name:
                yield name, rule[rule.lastgroup or 0]
