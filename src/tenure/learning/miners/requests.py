"""The `request` miner: what a person asks for at an action, where it shows in the call."""

import json
import posixpath
import re
from collections import deque
from collections.abc import Mapping

from tenure.core.checks import literally
from tenure.core.pattern import Kind
from tenure.core.terms import subject_terms
from tenure.learning.checks.calls import Call, Turn
from tenure.learning.checks.mentions import action_terms, acts_on_something, terms_in
from tenure.learning.miners.blame import as_flag, as_kept, flags_of
from tenure.learning.miners.proposals import Proposals, proposal, quoted
from tenure.learning.own_words import NEGATED, is_unwanted
from tenure.learning.places import stem_of
from tenure.learning.shell import tools
from tenure.learning.shell.invocations import name_parts, recognise
from tenure.learning.shell.parsing import Step
from tenure.learning.shell.spellings import Command
from tenure.learning.sightings import Sighting

# A complaint is about one of the last few things that were done.
RECENT_CALLS = 12
# A wish about how a thing is done takes a few words. A sentence with more is about the task.
MAX_WISH_TERMS = 4
MAX_WISH_CHARS = 200

# These say what to do this once, or carry the text of the task. They are no way of doing things.
_FOR_ONCE = tools.words(
    "amend continue abort skip force force-with-lease hard soft delete all help version dry-run "
    "title body body-file message file name description run only fix write branch commit merge "
    "comment head repo json jq method field set-upstream onto count verbose output comments cached "
    "subject content"
)
_COMMONPLACE = frozenset(
    subject_terms(
        "ok okay yes yeah sure thanks good great done go ahead everything anything thing things "
        "changes branch main master remote origin git gh github pr prs pull request push commit "
        "merge rebase create open review comment check see look think know last latest current "
        "local then next lets let's t s ll ve don didn doesn isn yet still already right stage "
        "amend force continue abort delete"
    )
)
_ORDERED = re.compile(r"(?i)\b(before|first|then|forgot|did you|didn.t|without|always|and)\b")
_DEMANDED = re.compile(r"(?i)\b(?:use|with|pass|needs?|forgot|missing)(?: the)? \W?(--[\w-]+)")
_WORD = re.compile(r"[^\W_][\w-]{2,39}")
_DOCUMENTS = ("", ".md", ".rst", ".txt", ".adoc", ".json", ".yaml", ".yml", ".toml")


class RequestMiner:
    def __init__(self) -> None:
        self._proposals = Proposals()
        self._turn, self._said = Turn(), ""
        self._words: set[str] = set()
        self._wishes: list[str] = []
        self._recent: deque[Call] = deque(maxlen=RECENT_CALLS)
        self._documents: set[str] = set()
        self._jobs: deque[tuple[str, ...]] = deque(maxlen=RECENT_CALLS)

    def see(self, seen: Call | Turn) -> None:
        if isinstance(seen, Turn):
            self._hear(seen)
        elif seen.edited:
            if posixpath.splitext(seen.edited)[1] in _DOCUMENTS and self._names(
                stem_of(seen.edited)
            ):
                self._documents.add(seen.edited)
        elif seen.line:
            self._recent.append(seen)
            # Few lines share a word with the prompt, and the others need not be parsed.
            shares = self._words and not self._words.isdisjoint(
                re.findall(r"\w+", seen.line.lower())
            )
            for step in seen.steps if shares and not seen.rejected else []:
                self._ran(step)
        elif not (seen.rejected or seen.failed) and acts_on_something(name_parts(seen.tool)):
            self._called(seen)

    def sightings(self) -> list[Sighting]:
        return self._proposals.sightings()

    def _hear(self, turn: Turn) -> None:
        said = list(dict.fromkeys(turn.sentences))
        self._turn, self._said, self._documents = turn, "\n".join(said), set()
        self._jobs.clear()
        self._words = set(re.findall(r"\w{2,}", self._said.lower()))
        self._words |= {word.removesuffix("s") for word in self._words} | terms_in(self._said)
        self._wishes = [each for each in said if len(each) <= MAX_WISH_CHARS]
        if self._recent and re.search(NEGATED + r"|(^|\s)--\w", self._said, re.IGNORECASE):
            for call in self._recent:
                for step in filter(_is_an_action, call.steps):
                    self._objected(step)
        self._recent.clear()

    def _names(self, word: str) -> bool:
        return bool(_WORD.fullmatch(word) and re.search(_ask(word), self._said, re.IGNORECASE))

    def _forbids(self, word: str) -> bool:
        named = re.finditer(_ask(word), self._said, re.IGNORECASE)
        return any(is_unwanted(self._said, each.start()) for each in named)

    def _objected(self, step: Command) -> None:
        name, flags = " ".join(step.name), [f.partition("=")[0] for f in flags_of(step.core)]
        for flag in flags:
            if self._names(word := flag.lstrip("-")) and self._forbids(word):
                check = {"match": as_flag(flag), "ask": NEGATED + _ask(word)}
                self._add(f"{name} not {flag}", f"Run `{name}` without `{flag}`.", name, check)
        for wish in filter(_DEMANDED.search, self._wishes):
            # A flag in a prompt is as often one of the program that is being written.
            is_brief = len(self._said) <= MAX_WISH_CHARS // 2
            is_about_it = name in wish or (
                _is_final(step) and (is_brief or terms_in(wish) & action_terms(name))
            )
            for flag in flags_of(_DEMANDED.findall(wish)) if is_about_it else ():
                if flag not in flags:
                    self._flag(name, flag)

    def _ran(self, step: Command) -> None:
        if not _is_an_action(step):
            return
        name = " ".join(step.name)
        for flag in flags_of(step.core):
            option = step.option(flag)
            flag, _, value = option.replace("=", " ", 1).partition(" ")
            if flag.lstrip("-") in _FOR_ONCE or flag in ("-m", "-b", "-t", *tools.SELECTORS):
                continue
            if flag.startswith("--") and self._names(value) and not _is_commonplace(value):
                check = {"unless": rf"\s{flag}[= ]\W?{literally(value)}\b", "ask": _ask(value)}
                self._add(f"{name} {flag} {value}", f"Run `{name}` with `{option}`.", name, check)
            elif not value or (flag.startswith("--") and flag not in tools.VALUED_FLAGS):
                self._flag(name, flag)
        for wish in self._wishes if _is_final(step) else ():
            if (terms := terms_in(wish)) & action_terms(name):
                self._wished(name, wish, terms)
        if not _is_final(step) and step.name not in self._jobs:
            self._jobs.append(step.name)

    def _flag(self, name: str, flag: str) -> None:
        word = flag.lstrip("-")
        is_said = self._names(word) and not self._forbids(word)
        if is_said and word not in _FOR_ONCE and not _is_commonplace(word):
            check = {"unless": as_kept(flag), "ask": _ask(word)}
            self._add(f"{name} {flag}", f"Run `{name}` with `{flag}`.", name, check)

    def _wished(self, name: str, wish: str, terms: set[str]) -> None:
        """A sentence that names the action: what else does it ask for?"""
        extra = terms - _COMMONPLACE - action_terms(name)
        for path in sorted(self._documents):
            if extra.intersection(subject_terms(stem := stem_of(path))):
                check = {"after": {"edit": path}, "if_edited": "**", "ask": _ask(stem)}
                self._add(f"{name} after {path}", f"Update `{path}` before `{name}`.", name, check)
        for job in self._jobs if _ORDERED.search(wish) else ():
            first = " ".join(job)
            if words := [w for w in sorted(name_parts(job[-1])) if extra & {*subject_terms(w)}]:
                check = {
                    "after": {"command": first},
                    "if_edited": "**",
                    "ask": _ask_first(words[0]),
                }
                self._add(f"{name} after {first}", f"Run `{first}` before `{name}`.", name, check)
        advice = f'At `{name}`, the user has asked more than once: "{quoted(wish, MAX_WISH_CHARS)}"'
        for term in sorted(extra) if len(extra) <= MAX_WISH_TERMS else ():
            if term.isalpha():
                shown_by = [self._turn.event]
                self._proposals.add(proposal(Kind.REQUEST, f"{name}: {term}", advice, shown_by))

    def _called(self, call: Call) -> None:
        for key, given in call.arguments.items():
            value = given[0] if isinstance(given, list) and len(given) == 1 else given
            if not re.fullmatch(r"\w{1,40}", key) or key.lower() in _FOR_ONCE:
                continue
            word = key if value is True else value
            is_choice = isinstance(word, str) and not re.search(r"\d", word)
            if is_choice and self._names(word.replace(" ", "-")) and not _is_commonplace(word):
                shown = json.dumps(value, ensure_ascii=False)
                check = {"on": {"tool": call.tool}, "ask": _ask(word)}
                check["unless"] = rf'"{key}": (\[[^\]]*)?{literally(shown)}'
                advice = f"Call `{call.tool}` with `{key}: {shown}`."
                self._add(f"{call.tool} {key} {shown}", advice, "", check)

    def _add(self, key: str, advice: str, name: str, check: Mapping[str, object]) -> None:
        check = {"on": {"command": name}, **check}
        self._proposals.add(proposal(Kind.REQUEST, key, advice, [self._turn.event], check))


def _ask(word: str) -> str:
    """`--no-verify` is also asked for as "no verify", and `--draft` as "drafts"."""
    return r"\b" + "[- ]?".join(map(literally, re.split("[- ]", word.lower()))) + r"s?\b"


def _ask_first(word: str) -> str:
    """A job's name is in many prompts and pasted logs. Few of them ask for it to come first."""
    asked_after = r"\b(before|forgot|did you|didn.t|without|always)\b.{0,40}"
    return rf"\b{word}\w*(,? (and|then)\b|.{{0,40}}\b(before|first)\b)|{asked_after}\b{word}"


def _is_commonplace(word: str) -> bool:
    return _COMMONPLACE.issuperset(subject_terms(word))


def _is_an_action(step: Command) -> bool:
    """Nobody minds how an agent looks at things, or runs the program that it is writing."""
    is_named = re.fullmatch(r"\w[\w.:/ -]{0,80}", " ".join(step.name))
    if (
        not is_named
        or step.name[0] in tools.READERS
        or not tools.LOOKING_VERBS.isdisjoint(step.name)
    ):
        return False
    is_tool = step.name[0] in tools.MANAGERS or recognise(Step(step.typed)) is not None
    return is_tool or _is_final(step)


def _is_final(step: Command) -> bool:
    return acts_on_something(set(step.name[1:]))
