"""Read one file of a history. Nothing here depends on another file, so any process can do it."""

import io
import os
import pickle
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import zstandard

from tenure.capture.ignored import Ignored
from tenure.capture.transcripts import opencode_database
from tenure.capture.transcripts.reading import Transcript, lines_of
from tenure.cli.history.folders.survey import Look
from tenure.cli.history.formats import recognise
from tenure.cli.history.formats.trajectory import Clock, UnreadableDocument

Event = dict[str, Any]

NOT_A_TRANSCRIPT = "not a transcript that Tenure reads"
IGNORED = "events of ignored projects"
# Twice the events of the longest real session. A file with more is read as its events are sent.
MAX_HELD_BYTES = 16_000_000


class File(NamedTuple):
    path: Path
    project: str | None
    user: str
    ignored: Ignored | None


class Found(NamedTuple):
    event: Event
    transcript: int  # which of the file's
    began_in: str


@dataclass
class Notes:
    """What was read and what was not."""

    transcripts: Counter[str] = field(default_factory=Counter)  # by host
    skipped: Counter[str] = field(default_factory=Counter)  # by reason
    misshapen: Counter[str] = field(default_factory=Counter)  # by the record's name
    skipped_files: dict[str, str] = field(default_factory=dict)  # path: reason
    missing_folders: set[str] = field(default_factory=set)

    def add(self, other: "Notes") -> None:
        for name, noted in vars(other).items():
            getattr(self, name).update(noted)


class Held(NamedTuple):
    """A file's events, each pickled: that is a third of their size, and is known exactly."""

    events: list[bytes]
    notes: Notes

    @property
    def size(self) -> int:
        return sum(map(len, self.events))

    def found(self) -> Iterator[Found]:
        return map(pickle.loads, self.events)


class FirstPass(NamedTuple):
    looks: dict[int, Look]  # for each of the file's transcripts
    held: Held | None = None  # None if it has to be read again


def look_at(file: File) -> FirstPass:
    """No further than the survey needs. What is wrong with it is for a whole reading to report."""
    looks: dict[int, Look] = {}
    with _noting_failure(file.path, Notes()), file.path.open("rb") as raw:
        for number, (transcript, lines) in enumerate(_transcripts_in(file, raw, Clock())):
            look = looks[number] = Look(transcript)
            events = transcript.events(lines)
            while look.wants_more and (event := next(events, None)):
                look.see(event, transcript)
            look.end(transcript)
    return FirstPass(looks)


def read_whole(file: File) -> FirstPass:
    held, clock, size = Held([], Notes()), Clock(), 0
    looks: dict[int, Look] = {}
    for found in events_in(file, clock, held.notes, looks=looks):
        held.events.append(pickle.dumps(found))
        size += len(held.events[-1])
        # The times that a clock makes up follow those of the files before.
        if size > MAX_HELD_BYTES or clock.has_ticked:
            return look_at(file)
    return FirstPass(looks, held)


def events_in(
    file: File,
    clock: Clock,
    notes: Notes,
    on_bytes: Callable[[int], None] = lambda _: None,
    looks: dict[int, Look] | None = None,
) -> Iterator[Found]:
    """`on_bytes` is told how far it has got. `looks` is filled on the way."""
    with _noting_failure(file.path, notes), file.path.open("rb") as raw:
        clock.reach(file.path.stat().st_mtime)
        for number, (transcript, lines) in enumerate(_transcripts_in(file, raw, clock)):
            look = Look(transcript)
            try:
                for event in transcript.events(lines):
                    on_bytes(raw.tell())
                    if looks is not None and look.wants_more:
                        looks.setdefault(number, look).see(event, transcript)
                    began_in = session.first_cwd if (session := transcript.session) else ""
                    if file.ignored and _began_in_an_ignored_clone(transcript, file.ignored):
                        notes.skipped[IGNORED] += 1
                    else:
                        yield Found(event, number, began_in)
            finally:
                look.end(transcript)
                _count(file.path, transcript, notes)


@contextmanager
def _noting_failure(path: Path, notes: Notes) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        notes.skipped_files[str(path)] = error.strerror or str(error)
    except (zstandard.ZstdError, UnreadableDocument) as error:
        notes.skipped_files[str(path)] = str(error)
    except sqlite3.Error as error:
        notes.skipped_files[str(path)] = f"not a database of OpenCode's sessions: {error}"


def _transcripts_in(
    file: File, raw: io.BufferedReader, clock: Clock
) -> Iterator[tuple[Transcript, Iterator[str]]]:
    if raw.peek().startswith(opencode_database.OPENING):
        for lines in opencode_database.sessions_in(str(file.path)):
            yield Transcript(file.project, file.user), lines
    else:
        with _as_text(file.path, raw) as text:
            yield recognise(lines_of(text), file.project, clock, file.user, str(file.path))


def _began_in_an_ignored_clone(transcript: Transcript, ignored: Ignored) -> bool:
    """As for the hook, by the name of the clone that it began in, whatever --project says."""
    if not (session := transcript.session):
        return False
    folder = session.first_cwd
    return os.path.isdir(folder) and ignored.covers(session.project_at(folder), folder)  # noqa: PTH112


def _as_text(path: Path, raw: BinaryIO) -> io.TextIOWrapper:
    if path.suffix.lower() == ".zst":
        raw = zstandard.ZstdDecompressor().stream_reader(raw, read_across_frames=True)
    return io.TextIOWrapper(raw, encoding="utf-8-sig", errors="replace")


def _count(path: Path, transcript: Transcript, notes: Notes) -> None:
    session = transcript.session
    if session is None:
        notes.skipped_files.setdefault(str(path), NOT_A_TRANSCRIPT)
        return
    notes.transcripts[session.source] += 1
    notes.skipped += transcript.skipped
    notes.misshapen += transcript.misshapen
    folder = session.first_cwd
    if not session.project and folder and not os.path.isdir(folder):  # noqa: PTH112 - never raises
        notes.missing_folders.add(folder)
