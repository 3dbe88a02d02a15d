"""A first look at the transcripts, which settles where each belongs before any event is sent."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tenure.capture.git_files import root_of
from tenure.capture.projects import clone_report, local_id, project_of
from tenure.capture.transcripts.reading import Transcript
from tenure.capture.worktrees import is_within, worktree_of
from tenure.cli.history.folders.clues import LISTED, Clues, with_slashes
from tenure.cli.history.folders.inference import Inference, Place
from tenure.cli.history.formats.event_log import EventLog
from tenure.cli.history.formats.trajectory import Trajectory

Json = dict[str, Any]
Key = tuple[Path, int]  # a file, and which of its transcripts

# Enough of a project's sessions to notice that they are stored under another name.
SAMPLE_SESSIONS = 20


class Look:
    """Where one transcript worked. If the folder is still there, its first event is enough."""

    def __init__(self, transcript: Transcript) -> None:
        self.wants_more = not isinstance(transcript, EventLog | Trajectory)  # They name projects.
        self.session_id = ""
        self.root: str | None = None
        self.clues: Clues | None = None

    def see(self, event: Json, transcript: Transcript) -> None:
        if not self.clues and (session := transcript.session) and (folder := session.first_cwd):
            if os.path.isdir(folder):  # noqa: PTH112 - never raises
                self.session_id, self.root = session.id, root_of(folder)
            else:
                self.clues = Clues(session.id, folder, event["time"], "agent_id" in event["data"])
                if session.own_project:
                    self.clues.remotes[session.own_project] = 2 * LISTED
        if self.clues:
            self.clues.see(event["data"])
        self.wants_more = bool(self.clues)

    def end(self, transcript: Transcript) -> None:
        if self.clues and transcript.session:
            for link in transcript.session.pull_requests:
                self.clues.see_link(link)


@dataclass
class Survey:
    places: dict[Key, Place] = field(default_factory=dict)  # of transcripts whose folder is gone
    renames: dict[str, str] = field(default_factory=dict)
    _clues: dict[Key, Clues] = field(default_factory=dict)
    _live: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # root: sessions

    def add(self, key: Key, look: Look) -> None:
        if look.clues:
            self._clues[key] = look.clues
        elif look.root:
            self._live[look.root].append(look.session_id)

    def conclude(self) -> None:
        inference = Inference(self._clues.values(), self._live)
        self.places = {key: inference.place_of(clues) for key, clues in self._clues.items()}
        self.renames = inference.renames

    def settle(self, key: Key, event: Json, *, keep_project: bool) -> None:
        """Give the event its inferred project and root, unless it happened in a live clone."""
        data, place = event["data"], self.places.get(key)
        if place is None or "root" in data:
            return
        if not keep_project:
            data["project"] = place.project
        cwd = with_slashes(data.get("cwd") or place.root)
        if (
            place.root
            and is_within(cwd, place.root)
            and not worktree_of(cwd, start=len(place.root))
        ):
            data["root"] = place.root

    def folders(self) -> list[Json]:
        """For the summary: each lost folder, what it was taken for, and why."""
        counts = Counter((self._clues[key].folder, place) for key, place in self.places.items())
        return [
            {"folder": folder, **place._asdict(), "transcripts": count}
            for (folder, place), count in sorted(counts.items())
        ]

    def reports(self, is_ignored: Callable[[str, str], bool]) -> Iterator[Json]:
        """For `POST /projects/names`: each project, and what it may be stored as."""
        for root, sessions in self._live.items():
            if not is_ignored(project_of(root), root):
                yield clone_report(root) | {"session_ids": sessions[-SAMPLE_SESSIONS:]}
        projects: dict[str, set[str]] = defaultdict(set)
        for key, place in self.places.items():
            projects[self._clues[key].folder].add(place.project)
        formerly: dict[str, set[str]] = defaultdict(set)
        for folder, (project, *others) in projects.items():
            if not (others or is_ignored(project, folder)):
                formerly[project].add(local_id(folder))
        for old, new in self.renames.items():
            formerly[new] |= set() if is_ignored(new, "") else {old}
        for project, names in formerly.items():
            if names - {project}:
                yield {"project": project, "formerly": sorted(names - {project})}
