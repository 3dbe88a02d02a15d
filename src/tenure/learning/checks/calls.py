"""What an agent did, or is about to do, as a check reads it."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tenure.events.models import CommandRan, FileTouched, PromptSubmitted, ToolCalled
from tenure.learning.actions import SessionEvent
from tenure.learning.error_signatures import ends_in_a_pass, shows_failure
from tenure.learning.own_words import own_words, sentences
from tenure.learning.places import Checkout
from tenure.learning.shell.spellings import Command, commands_in

EVENT_TYPES = [model.type for model in (PromptSubmitted, CommandRan, FileTouched, ToolCalled)]
# Hosts name it differently, and only the path is reported, so every read is a call of this tool.
READ = "Read"
# What `fail` reads of a search that matched nothing.
NOTHING_FOUND = "No files found"
# What hosts' tools call the file or folder that they look at.
_PATH_KEYS = ("file_path", "absolute_path", "filePath", "target_file", "path", "dir_path")


@dataclass
class Call:
    """A command line, an edit, or another tool's call. `data` is as in its event."""

    data: Mapping[str, Any]
    checkout: Checkout
    event: SessionEvent | None = None

    line: str = field(init=False)
    tool: str = field(init=False)
    edited: str = field(init=False)  # from the root; empty if it is outside the project

    def __post_init__(self) -> None:
        data = self.data
        self.checkout.follow(data)
        is_read = data.get("action") == "read"
        self.line, self.tool = (
            data.get("command") or "",
            READ if is_read else data.get("tool") or "",
        )
        path = None if self.tool else data.get("path")
        self.edited = (path and self.checkout.path(data.get("cwd"), path)) or ""

    @cached_property
    def steps(self) -> list[Command]:
        return commands_in(self.line)

    @property
    def arguments(self) -> Mapping[str, Any]:
        is_file = self.data.get("action")
        return {"file_path": self.data["path"]} if is_file else self.data.get("input") or {}

    @cached_property
    def input(self) -> str:
        return json.dumps(self.arguments, ensure_ascii=False, sort_keys=True)

    @cached_property
    def looked_at(self) -> str:
        """A tool's path, from the root. Of a pattern of files, the folder that it starts in."""
        given = self.arguments
        path = next((each for each in map(given.get, _PATH_KEYS) if isinstance(each, str)), "")
        if self.tool.lower() == "glob" and isinstance(given.get("pattern"), str):
            start = re.split(r"[*?{\[]", given["pattern"].removeprefix("**/"))
            path = posixpath.join(path, posixpath.dirname(start[0]) if start[1:] else start[0])
        return (path and self.checkout.path(self.data.get("cwd"), path)) or ""

    @property
    def output(self) -> str:
        printed = self.data.get("output") or self.data.get("error") or ""
        return printed or NOTHING_FOUND * bool(self.data.get("found_nothing"))

    @property
    def rejected(self) -> bool:
        return bool(self.data.get("rejected"))

    @cached_property
    def failed(self) -> bool:
        """By its output too, where a pipe or a later step can have hidden the status."""
        status = self.data.get("exit_code")
        if self.rejected or status or not self.line:
            return not self.rejected and bool(status or self.data.get("error"))
        hidden = status is None or any(mark in self.line for mark in "|;\n")
        return hidden and shows_failure(self.output) and not ends_in_a_pass(self.output)

    def folder_of(self, step: Command) -> str | None:
        return self.checkout.folder(self.data.get("cwd"), step.directory)


@dataclass
class Turn:
    """A person's words, and the calls that followed them."""

    words: str = ""
    event: SessionEvent | None = None
    calls: list[Call] = field(default_factory=list)

    @cached_property
    def sentences(self) -> list[str]:
        return sentences(self.words)


@dataclass
class Timeline:
    """One session in one project. It takes events one at a time, in time order."""

    checkout: Checkout
    # False if earlier events have expired, or were never there.
    whole: bool = True
    turns: list[Turn] = field(default_factory=lambda: [Turn()])
    sees_subagents: bool = False

    def see(self, event: SessionEvent) -> None:
        self.sees_subagents |= bool(event.data.get("agent_id"))
        for seen in happenings(event, self.checkout):
            last = self.turns[-1]
            if isinstance(seen, Call):
                last.calls.append(seen)
            elif last.calls or last.words != seen.words:  # A rejection's reason is also a prompt.
                self.turns.append(seen)

    def calls(self) -> list[Call]:
        return [call for turn in self.turns for call in turn.calls]


def happenings(event: SessionEvent, checkout: Checkout) -> Iterator[Call | Turn]:
    data = event.data
    if event.type == PromptSubmitted.type:
        # What a sub-agent is prompted with is its parent's words.
        if not data.get("agent_id"):
            yield Turn(own_words(data["text"]), event)
    elif event.type in EVENT_TYPES:
        yield Call(data, checkout, event)
        if data.get("rejected") and data.get("reason"):
            yield Turn(own_words(data["reason"]), event)


def timeline_of(project: str, events: Iterable[SessionEvent], *, whole: bool = True) -> Timeline:
    timeline = Timeline(Checkout(project), whole)
    for event in events:
        timeline.see(event)
    return timeline
