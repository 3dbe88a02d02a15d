"""The `correction` miner: the user stopped one action, and the agent took another instead."""

import posixpath
import re
from dataclasses import dataclass, replace

from tenure.core.pattern import Category, Domain, Kind
from tenure.core.phrases import within_quotes
from tenure.learning.actions import Action, Edit, Happening, Refused, Run, Said, SessionEvent
from tenure.learning.miners.fixes import quoted_name
from tenure.learning.quoting import quotable
from tenure.learning.shell.effects import is_scratch
from tenure.learning.shell.invocations import program_name
from tenure.learning.sightings import Sighting
from tenure.learning.traces import file_subject, program_subject

# A rule is said in a sentence or two. Anything longer is about the task at hand.
MAX_SAID_CHARS = 200
# The agent may need a step or two before it does what it was told.
MAX_DEEDS = 3

_DIRECTS = re.compile(
    r"(?i)\b(don['\u2019]?t|not|never|always|instead|rather|use[sd]?|prefer|avoid|stop|no)\b"
)
# Without a refusal or an interruption, only these words show that the last action was wrong.
_OBJECTS = re.compile(
    r"(?i)^\W*(no|nope|stop|wait|wrong|(please )?(don['\u2019]?t|do not|never))\b"
    r"|\binstead\b|\brather than\b|, (not|never) "
)
_ASKS_FOR = re.compile(r"(?i)\b(?:use[sd]?|run|prefer|with|via|through) (\S+)")
# A question, with or without its mark, or words about this one occasion.
_FOR_NOW = re.compile(
    r"(?i)\?|^\W*(why|what if|how about)\b"
    r"|\b(yet|for now|this time|this once|right now|today|first|never mind|later)\b"
)
_COMMON = {"run", "the", "and", "exec"}


@dataclass(frozen=True, slots=True)
class _Deed:
    """A command by its name, or an edit by its file."""

    key: str
    phrase: str
    subject: str
    event: SessionEvent
    flags: tuple[str, ...] = ()

    def as_named_in(self, text: str) -> "_Deed":
        """With the flags that the user spoke of, since then they are the point."""
        spoken = set(re.findall(r"[\w-]+", text))
        flags = "".join(f" {flag}" for flag in self.flags if {flag, flag.lstrip("-")} & spoken)
        return replace(self, key=self.key + flags, phrase=f"{self.phrase[:-1]}{flags}`")

    @property
    def is_edit(self) -> bool:
        return self.subject == file_subject(self.key)

    @property
    def words(self) -> set[str]:
        return _words(posixpath.splitext(self.key)[0] if self.is_edit else self.key)


@dataclass(slots=True)
class _Objection:
    stopped: list[_Deed]
    text: str
    event: SessionEvent
    deeds_since: int = 0


class CorrectionMiner:
    def __init__(self) -> None:
        self._last: list[_Deed] = []
        self._refused = False
        self._open: _Objection | None = None
        self._found: list[Sighting] = []

    def see(self, action: Happening) -> None:
        if isinstance(action, Said):
            self._open = self._objection(action.event)
            self._last = []
        elif isinstance(action, Refused):
            self._last, self._refused, self._open = _deeds(action.action), True, None
        elif deeds := _deeds(action):
            if self._open and not (isinstance(action, Run) and action.failed):
                self._follow(self._open, deeds)
            self._last, self._refused = deeds, False

    def sightings(self) -> list[Sighting]:
        return self._found

    def _objection(self, event: SessionEvent) -> _Objection | None:
        text = " ".join(quotable(event.data["text"][: 2 * MAX_SAID_CHARS]).split())
        if len(event.data["text"]) > MAX_SAID_CHARS or _FOR_NOW.search(text):
            return None
        stopped = self._refused or event.data.get("interrupted")
        objects = (_DIRECTS if stopped else _OBJECTS).search(text)
        return _Objection(self._last, text, event) if objects and self._last else None

    def _follow(self, objection: _Objection, deeds: list[_Deed]) -> None:
        objection.deeds_since += 1
        deeds = [deed.as_named_in(objection.text) for deed in deeds]
        taken = {deed.key for deed in deeds}
        stopped = (deed.as_named_in(objection.text) for deed in objection.stopped)
        dropped = [deed for deed in stopped if deed.key not in taken]
        for old in dropped:
            for new in deeds:
                if _answers(objection.text, old, new):
                    self._found.append(_sighting(old, new, objection))
                    self._open = None
                    return
        if not dropped or objection.deeds_since == MAX_DEEDS:
            self._open = None


def _deeds(action: Action) -> list[_Deed]:
    if isinstance(action, Edit):
        path = action.path
        return [_Deed(path, f"edit `{path}`", file_subject(path), action.event)] if path else []
    deeds = []
    for act in action.working:
        name = quoted_name(act)
        if is_scratch(act.step) or not name.startswith("`"):
            continue
        words = act.invocation.core if act.invocation else name.strip("`").split()
        if act.invocation:
            name = f"`{' '.join(act.invocation.name)}`"
        key = " ".join(map(program_name, words))
        flags = tuple(word for word in act.step.words if re.fullmatch(r"--[\w-]{2,40}", word))
        deeds.append(_Deed(key, f"run {name}", program_subject(act), action.event, flags))
    return deeds


def _answers(text: str, old: _Deed, new: _Deed) -> bool:
    """Whether the words are about these two. Otherwise the user simply changed the subject."""
    said = _words(text)
    asked_for, forbidden = said & (new.words - old.words), said & (old.words - new.words)
    if old.is_edit or new.is_edit:
        return bool(asked_for and (forbidden or old.is_edit))
    named = asked_for & _words(" ".join(_ASKS_FOR.findall(text)))
    alike = old.words & new.words
    return bool(named or (asked_for and forbidden) or (alike and (asked_for or forbidden)))


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]{2,}", text.lower())) - _COMMON


def _sighting(old: _Deed, new: _Deed, objection: _Objection) -> Sighting:
    quote = within_quotes(objection.text)
    return Sighting(
        kind=Kind.CORRECTION,
        trigger_key=f"stopped:{old.key}"[:MAX_SAID_CHARS],
        response=new.key,
        form=(old.key, new.key),
        advice=f'Do not {old.phrase}; {new.phrase}. The user said: "{quote}"',
        category=Category.PREFERENCE,
        domain=Domain.GENERAL,
        keywords=(),
        seen_at=new.event.at,
        event_keys=(old.event.key, objection.event.key, new.event.key),
        subject=new.subject,
    )
