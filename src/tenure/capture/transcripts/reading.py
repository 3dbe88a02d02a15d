"""Read one transcript, line by line, whichever host wrote it."""

from __future__ import annotations

import json
from collections import Counter

from tenure.capture.transcripts.claude_code import ClaudeCodeReader
from tenure.capture.transcripts.codex import CodexReader
from tenure.capture.transcripts.copilot_cli import CopilotCliReader
from tenure.capture.transcripts.gemini_cli import GeminiCliReader
from tenure.capture.transcripts.opencode import OpenCodeReader
from tenure.capture.transcripts.session import MAX_REASONS, Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import TextIO

    from tenure.capture.transcripts.session import Json

Reader = ClaudeCodeReader | CodexReader | GeminiCliReader | CopilotCliReader | OpenCodeReader
_READERS: dict[str, type[Reader]] = {
    "claude-code": ClaudeCodeReader,
    "codex": CodexReader,
    "gemini-cli": GeminiCliReader,
    "copilot-cli": CopilotCliReader,
    "opencode": OpenCodeReader,
}

# Room for a 50 MB output. Parsing a line takes several times its size, so there must be a limit.
MAX_LINE_CHARS = 64_000_000
# A transcript opens with a few dozen lines of bookkeeping at most. Other files are left unread.
MAX_OPENING_LINES = 1_000


class Transcript:
    """One file's events, and a count by reason of what was skipped.

    No id depends on a line's position, so a file can be read in parts, each by a new Transcript,
    as long as every part is whole turns and is given the file's first line again.
    """

    def __init__(self, project: str | None = None, user: str = "", path: str = "") -> None:
        self.skipped: Counter[str] = Counter()
        self.misshapen: Counter[str] = Counter()  # the records of an unknown shape, by name
        self._project = project
        self._user = user
        self._path = path
        self._reader: Reader | None = None

    @property
    def session(self) -> Session | None:
        """None until a line has shown which host wrote the file."""
        return self._reader.session if self._reader else None

    def events(self, lines: Iterable[str]) -> Iterator[Json]:
        """CloudEvents, as plain dicts, each as soon as its result is known."""
        for number, line in enumerate(lines, 1):
            if record := self._parse(line):
                self._read(record)
            if self._reader:
                yield from self._take_events(self._reader.session)
            elif number >= MAX_OPENING_LINES:
                return
        if self._reader:
            self._reader.session.end()
            yield from self._take_events(self._reader.session)

    @staticmethod
    def _loads(line: str) -> object:
        return json.loads(line)

    def _parse(self, line: str) -> Json | None:
        if len(line) > MAX_LINE_CHARS:
            self.skipped["over-long lines"] += 1
            return None
        try:
            record = self._loads(line)
        except (ValueError, RecursionError):
            if line.strip():
                self.skipped["broken lines" if line.endswith("\n") else "cut-off last lines"] += 1
            return None
        if isinstance(record, dict):
            return record
        self.skipped["broken lines"] += 1
        return None

    def _read(self, record: Json) -> None:
        self._reader = self._reader or self._reader_for(record)
        try:
            if self._reader:
                self._reader.read(record)
        except (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError):
            # The formats are private to their hosts and drift. One odd record costs only itself.
            self._count_misshapen(record)

    def _count_misshapen(self, record: Json) -> None:
        self.skipped["records of an unknown shape"] += 1
        inner = record["payload"] if isinstance(record.get("payload"), dict) else {}
        name = f"{inner.get('name') or inner.get('type') or record.get('type')!s:.60}"
        has_room = name in self.misshapen or len(self.misshapen) < MAX_REASONS
        self.misshapen[name if has_room else "others"] += 1

    def _reader_for(self, record: Json) -> Reader | None:
        for host, reader in _READERS.items():
            if reader.recognises(record):
                session = Session(host, self._project, self.skipped, self._user)
                session.path = self._path
                return reader(session)
        return None

    @staticmethod
    def _take_events(session: Session) -> list[Json]:
        events, session.events = session.events, []
        return events


def lines_of(file: TextIO) -> Iterator[str]:
    """The file's lines. Of an over-long one, only enough is held to tell that it is."""
    while line := file.readline(MAX_LINE_CHARS + 1):
        yield line
        while len(line) > MAX_LINE_CHARS and not line.endswith("\n"):
            line = file.readline(MAX_LINE_CHARS + 1)
