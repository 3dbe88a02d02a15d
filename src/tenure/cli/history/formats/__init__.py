"""Histories that only an import reads: other agents' trajectories, and Tenure's own events."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

from tenure.capture.transcripts.reading import Transcript
from tenure.cli.history.formats.event_log import EventLog
from tenure.cli.history.formats.quick_json import QuickTranscript
from tenure.cli.history.formats.trajectory import Clock, Trajectory, UnreadableDocument

# Past a few damaged lines, a log of events is taken for something else.
OPENING_LINES = 5
# How Gemini CLI's older chats and OpenCode's exports open.
_CHATS = ('"sessionId":', '"info": {"id": "ses')


def recognise(
    lines: Iterator[str], project: str | None, clock: Clock, user: str, path: str = ""
) -> tuple[Transcript, Iterator[str]]:
    """The reader that suits these lines, and the lines again from their start."""
    opening = list(islice(filter(str.strip, lines), OPENING_LINES))
    again = chain(opening, lines)
    if opening and opening[0].strip() == "{":  # one indented document
        if "".join(map(str.strip, opening[1:3])).startswith(_CHATS):
            return QuickTranscript(project, user, path), iter(["".join(again)])
        return Trajectory(project, clock), again
    if opening and (opening[0].strip() == "[" or (opening[0][:2], len(opening)) == ("[{", 1)):
        raise UnreadableDocument("a JSON array; save it with one record a line")
    for line in opening:
        with suppress(ValueError, RecursionError):
            if isinstance(record := json.loads(line), dict):
                if EventLog.recognises(record):
                    return EventLog(project), again
                if Trajectory.recognises(record):
                    return Trajectory(project, clock), again
    return QuickTranscript(project, user, path), again
