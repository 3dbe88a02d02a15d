"""A run saved as one JSON document, given the ids, times and project that it lacks."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from tenure.capture.transcripts.reading import MAX_LINE_CHARS
from tenure.capture.transcripts.session import Call, Session
from tenure.cli.history.formats import mini_swe_agent, swe_agent
from tenure.cli.history.formats.quick_json import QuickTranscript
from tenure.cli.history.formats.steps import Json, TrajectoryRun, TrajectoryStep
from tenure.core.errors import TenureError
from tenure.core.text import digest

# A document is parsed whole, as a line is, and takes several times its size.
MAX_DOCUMENT_CHARS = MAX_LINE_CHARS
# For a run that names neither a repository nor a folder.
UNNAMED_PROJECT = "local/unnamed"
# Seconds between steps whose times are missing or equal: enough to keep their order.
_TICK = 0.001


class UnreadableDocument(TenureError):
    """The reason is worded for the list of skipped files."""


@dataclass
class Clock:
    """Dates a run that has no times: when its file was saved, and after the last such run."""

    time: float = 0
    has_ticked: bool = False

    def reach(self, time: float) -> None:
        self.time = max(self.time, time)

    def tick(self, stated: float | None) -> str:
        self.time, self.has_ticked = max(self.time + _TICK, stated or 0), True
        return datetime.fromtimestamp(self.time, UTC).isoformat(timespec="microseconds")


class Trajectory(QuickTranscript):
    def __init__(self, project: str | None, clock: Clock) -> None:
        super().__init__(project)
        self._clock = clock
        self._session: Session | None = None

    @staticmethod
    def recognises(document: Json) -> bool:
        return mini_swe_agent.recognises(document) or swe_agent.recognises(document)

    @property
    def session(self) -> Session | None:
        return self._session

    def events(self, lines: Iterable[str]) -> Iterator[Json]:
        if (run := self._run_in(_whole(lines))) is None:
            return
        session = self._session = Session(run.source, self._project or run.project, self.skipped)
        session.id = str(digest(run.source, json.dumps(run.opening, sort_keys=True)))
        session.move_to(next((step.cwd for step in run.steps if step.cwd), ""))
        if not (session.project or session.cwd):
            session.project = UNNAMED_PROJECT
        if not any(step.prompt for step in run.steps[:1]):
            self.skipped["tasks that no template sets apart"] += 1
        began = next((step.time for step in run.steps if step.time), None)
        clock = Clock(began) if began else self._clock
        for number, step in enumerate(run.steps):
            session.time = clock.tick(step.time)
            content = step.prompt + step.command + step.path
            _report(step, digest(session.id, str(number), content).hex, session)
            yield from self._take_events(session)

    def _run_in(self, text: str) -> TrajectoryRun | None:
        try:
            document = self._loads(text)
        except (ValueError, RecursionError) as error:
            raise UnreadableDocument(f"broken or cut-off JSON ({error})") from None
        try:
            if mini_swe_agent.recognises(document):
                return mini_swe_agent.read(document, self.skipped)
            if swe_agent.recognises(document):
                return swe_agent.read(document, self.skipped)
        except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
            raise UnreadableDocument("a trajectory of an unknown shape") from None
        return None


def _whole(lines: Iterable[str]) -> str:
    held, chars = [], 0
    for line in lines:
        chars += len(line)
        if chars > MAX_DOCUMENT_CHARS:
            raise UnreadableDocument(f"a JSON document of over {MAX_DOCUMENT_CHARS:,} characters")
        held.append(line)
    return "".join(held)


def _report(step: TrajectoryStep, event_id: str, session: Session) -> None:
    if step.prompt:
        session.interrupted = step.interrupted
        session.prompt(event_id, step.prompt)
        return
    call = Call(event_id, session.time, step.cwd)
    call.command, call.output = step.command, step.output
    call.paths, call.action = [step.path] if step.path else [], step.action
    session.close(call, step.exit_code, rejected=step.rejected)
