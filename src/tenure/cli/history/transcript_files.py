"""Find transcript files and read them, keeping count of what was read and what was not."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from tenure.capture.ignored import Ignored
from tenure.capture.users import account_name
from tenure.cli.history import one_file
from tenure.cli.history.folders.survey import Survey
from tenure.cli.history.formats.trajectory import Clock
from tenure.cli.history.one_file import Event, File, Held, Notes
from tenure.core import cores
from tenure.core.errors import TenureError
from tenure.hook import hosts

# No event can be sent until every file has been looked at. This much of them is kept meanwhile,
# which spares a second reading for about half a gigabyte of transcripts.
MAX_KEPT_BYTES = 100_000_000


@dataclass
class Reading(Notes):
    events: Counter[str] = field(default_factory=Counter)  # by type
    projects: Counter[str] = field(default_factory=Counter)  # events in each
    sessions: set[str] = field(default_factory=set)
    other_calls: Counter[str] = field(default_factory=Counter)  # by tool
    roots: dict[str, dict[str, None]] = field(default_factory=dict)  # by project, the latest last
    survey: Survey = field(default_factory=Survey)

    def count(self, event: Event) -> None:
        self.events[event["type"]] += 1
        if project := event["data"].get("project"):
            self.projects[project] += 1
            if isinstance(root := event["data"].get("root"), str):
                self.roots.setdefault(project, {}).pop(root, None)
                self.roots[project][root] = None
        if event["type"] == "tenure.tool.called":
            self.other_calls[str(event["data"].get("tool"))] += 1
        if session := event["data"].get("session_id"):
            self.sessions.add(str(session))


def usual_folders() -> list[Path]:
    """Where the hosts keep their transcripts. Some of these are files, and some do not exist."""
    return [
        path
        for host in map(hosts.load, hosts.NAMES)
        for folder in map(Path, host.history_folders())
        for pattern in host.history
        for path in (sorted(folder.glob(pattern)) if "*" in pattern else [folder / pattern])
    ]


def find_files(paths: list[Path], reading: Reading) -> dict[Path, int]:
    """Each file once, with its size. Oldest first, so that an original precedes its copies."""

    def unreadable(error: OSError) -> None:
        reading.skipped_files[error.filename] = error.strerror or str(error)

    found: dict[tuple[int, int], tuple[float, Path, int]] = {}
    for path in paths:
        if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises if it may not look
            raise TenureError(f"{path} does not exist, or you may not read it.")
        for file in _files_under(path, unreadable) if path.is_dir() else [path]:
            try:
                stat = file.stat()
            except OSError as error:
                unreadable(error)
                continue
            if file.is_file():
                found.setdefault((stat.st_dev, stat.st_ino), (stat.st_mtime, file, stat.st_size))
            else:
                reading.skipped_files[str(file)] = "not a regular file"
    return {file: size for _, file, size in sorted(found.values())}


def read_files(
    files: dict[Path, int],
    project: str | None,
    reading: Reading,
    on_bytes: Callable[[int], None],
    ignored: Ignored | None = None,
    pool: Executor | None = None,
) -> Iterator[Event]:
    """Every file's events, in order. `on_bytes` is told how many bytes have been read in all."""
    ignored = ignored if ignored and (ignored.entries or ignored.opt_in) else None
    own = set(usual_folders())
    sizes = {File(path, project, _user_of(path, own), ignored): files[path] for path in files}
    kept = _survey(sizes, reading.survey, on_bytes, pool)
    # Without other processes, there is nothing to gain by holding a file's events.
    ahead = [file for file in sizes if file not in kept] if pool else []
    again = cores.in_order(pool, (partial(one_file.read_whole, file) for file in ahead))
    done, clock = 0, Clock()
    for file, size in sizes.items():
        held = next(again).held if pool and file not in kept else kept.pop(file, None)
        if held:
            reading.add(held.notes)
            found = held.found()
        else:
            found = one_file.events_in(file, clock, reading, partial(_on_top, on_bytes, done))
        for event, number, began_in in found:
            reading.survey.settle((file.path, number), event, keep_project=bool(project))
            if ignored and ignored.covers_event(event["data"], began_in):
                reading.skipped[one_file.IGNORED] += 1
            else:
                reading.count(event)
                yield event
        on_bytes(done := done + size)


def _survey(
    sizes: dict[File, int], survey: Survey, on_bytes: Callable[[int], None], pool: Executor | None
) -> dict[File, Held | None]:
    """Returns what it has read whole. None stands for a file whose events cannot be held."""
    kept: dict[File, Held | None] = {}
    done, room = 0, MAX_KEPT_BYTES

    def calls() -> Iterator[Callable[[], one_file.FirstPass]]:
        for file in sizes:
            if room > 0:
                kept[file] = None
            yield partial(one_file.read_whole if room > 0 else one_file.look_at, file)

    for file, (looks, held) in zip(sizes, cores.in_order(pool, calls()), strict=True):
        for number, look in looks.items():
            survey.add((file.path, number), look)
        if held:
            kept[file], room = held, room - held.size
        on_bytes(done := done + sizes[file])
    survey.conclude()
    return kept


def _user_of(path: Path, own_folders: set[Path]) -> str:
    is_own = not own_folders.isdisjoint([path.absolute(), *path.absolute().parents])
    return account_name() if is_own else ""


def _on_top(on_bytes: Callable[[int], None], before: int, within: int) -> None:
    on_bytes(before + within)


def _files_under(folder: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    visited = set()
    for parent, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:  # a link that leads back
            folders.clear()
            continue
        visited.add(real)
        # Claude Code saves long outputs there, and a command can print anything, even a transcript.
        folders[:] = [name for name in folders if name != "tool-results"]
        yield from (Path(parent, name) for name in names)
