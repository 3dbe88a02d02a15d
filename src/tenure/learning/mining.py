"""Run every miner over one session. Nothing here touches the database."""

import posixpath
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime
from typing import Protocol
from uuid import UUID

from pydantic_core import from_json

from tenure.events.models import FileTouched
from tenure.learning.actions import Happening, SessionEvent, happening_of
from tenure.learning.checks.calls import Call, Turn, happenings
from tenure.learning.miners.commands import CommandMiner
from tenure.learning.miners.corrections import CorrectionMiner
from tenure.learning.miners.fixes import FixMiner
from tenure.learning.miners.gotchas import GotchaMiner
from tenure.learning.miners.lints import LintMiner
from tenure.learning.miners.mistakes import MistakeMiner
from tenure.learning.miners.needs import Needs
from tenure.learning.miners.requests import RequestMiner
from tenure.learning.miners.stated import StatedMiner
from tenure.learning.miners.tool_mistakes import ToolMistakeMiner
from tenure.learning.places import Checkout
from tenure.learning.shell.tools import LANGUAGE_OF_SUFFIX
from tenure.learning.sightings import Sighting
from tenure.learning.traces import Trace

# No honest session shows this many different things, so a runaway one cannot flood a project.
MAX_SIGHTINGS = 200


class Miner(Protocol):
    """Sees one session's actions in order. Of its sightings of one pattern, the first counts."""

    def see(self, action: Happening) -> None: ...

    def sightings(self) -> list[Sighting]: ...


class RuleMiner(Protocol):
    """The same, for a session as checks read it."""

    def see(self, seen: Call | Turn) -> None: ...

    def sightings(self) -> list[Sighting]: ...


RULE_MINERS: tuple[Callable[[], RuleMiner], ...] = (
    *(MistakeMiner, ToolMistakeMiner),
    *(RequestMiner, StatedMiner, LintMiner),
)
MINERS: tuple[Callable[[], Miner], ...] = (FixMiner, CommandMiner, GotchaMiner, CorrectionMiner)


class SessionMining:
    """Takes a session's events one at a time, in time order."""

    def __init__(self, project: str) -> None:
        self.trace = Trace()
        self._needs = Needs(self.trace.needs)
        self._checkout = Checkout(project)
        self._miners = [miner() for miner in MINERS]
        self._rule_miners = [miner() for miner in RULE_MINERS]
        self._languages: Counter[str] = Counter()

    def see(self, event: SessionEvent) -> None:
        suffix = posixpath.splitext(event.data.get("path") or "")[1]
        if language := LANGUAGE_OF_SUFFIX.get(suffix):
            self._languages[language] += 1
        if event.type == FileTouched.type and event.data["action"] == "read":
            cwd = self._checkout.follow(event.data)
            self.trace.touch(self._checkout.file(cwd, event.data["path"]))
        if action := happening_of(event, self._checkout):
            self.trace.see(action)
            self._needs.see(action)
            for miner in self._miners:
                miner.see(action)
        for seen in happenings(event, self._checkout):
            for rule_miner in self._rule_miners:
                rule_miner.see(seen)

    def sightings(self) -> list[Sighting]:
        """At most one for each pattern, so that a session counts once."""
        found: dict[str, Sighting] = {}
        miners: list[Miner | RuleMiner] = [*self._miners, *self._rule_miners]
        for miner in miners:
            for sighting in miner.sightings():
                found.setdefault(sighting.identity, sighting)
        return [self._with_language(s) for s in list(found.values())[:MAX_SIGHTINGS]]

    def _with_language(self, sighting: Sighting) -> Sighting:
        """`make test` implies no language, so the files that the session touched supply one."""
        keywords = set(sighting.keywords)
        if keywords.isdisjoint(LANGUAGE_OF_SUFFIX.values()):
            keywords.update(language for language, _ in self._languages.most_common(1))
        return replace(sighting, keywords=tuple(sorted(keywords)))


# Its project, key, type and time, and its data as JSON.
StoredEvent = tuple[str, UUID, str, datetime, str]


def mine_whole(events: Iterable[StoredEvent]) -> list[tuple[str, list[Sighting], Trace]]:
    """What a session shows in each project. It takes and gives what another process can be sent."""
    minings: dict[str, SessionMining] = {}
    for project, key, kind, at, data in events:
        if project not in minings:
            minings[project] = SessionMining(project)
        minings[project].see(SessionEvent(key, kind, at, from_json(data)))
    return [(project, mining.sightings(), mining.trace) for project, mining in minings.items()]
