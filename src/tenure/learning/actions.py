"""A session's events, read once into what every miner needs to know about them."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any
from uuid import UUID

from tenure.events.models import CommandRan, FileTouched, PromptSubmitted
from tenure.learning.error_signatures import (
    Error,
    ends_in_a_pass,
    find_error,
    shows_failure,
    shows_success,
)
from tenure.learning.places import Checkout
from tenure.learning.shell.effects import Effect, effect_of
from tenure.learning.shell.invocations import Invocation, recognise
from tenure.learning.shell.parsing import Step, parse


@dataclass(frozen=True, slots=True)
class SessionEvent:
    key: UUID
    type: str
    at: datetime
    data: Mapping[str, Any]

    def __deepcopy__(self, memo: object) -> "SessionEvent":
        """Nothing changes an event, so a copy of what the miners hold can share it."""
        return self


@dataclass(frozen=True, slots=True)
class Act:
    """One step of a command line, understood."""

    step: Step
    folder: str | None  # None is outside the project
    effect: Effect
    invocation: Invocation | None
    passed: bool


@dataclass(frozen=True, slots=True)
class Run:
    event: SessionEvent
    acts: list[Act]
    error: Error | None  # set only if it failed, and said why
    failed: bool = False

    @property
    def output(self) -> str:
        return self.event.data.get("output") or ""

    @property
    def working(self) -> list[Act]:
        """The steps that did more than look."""
        return [act for act in self.acts if act.effect is not Effect.LOOKS]


@dataclass(frozen=True, slots=True)
class Edit:
    """Something may have changed the code: an edit, or a command too long to read."""

    event: SessionEvent
    path: str | None = None  # from the root, if it is known and in the project


Action = Run | Edit


@dataclass(frozen=True, slots=True)
class Refused:
    """An action that the user did not allow."""

    action: Action


@dataclass(frozen=True, slots=True)
class Said:
    event: SessionEvent


Happening = Action | Refused | Said


def happening_of(event: SessionEvent, checkout: Checkout) -> Happening | None:
    if event.type == PromptSubmitted.type:
        return Said(event)
    if not event.data.get("rejected"):
        return action_of(event, checkout)
    action = action_of(replace(event, data={**event.data, "rejected": False}), checkout)
    return Refused(action) if action else None


def action_of(event: SessionEvent, checkout: Checkout) -> Action | None:
    checkout.follow(event.data)
    if event.data.get("rejected"):
        return None
    if event.type == FileTouched.type:
        path = checkout.file(event.data.get("cwd"), event.data["path"])
        return Edit(event, path) if event.data["action"] == "edit" else None
    if event.type != CommandRan.type:
        return None
    steps = parse(event.data["command"])
    return Edit(event) if steps is None else _run(event, steps, checkout)


def _run(event: SessionEvent, steps: list[Step], checkout: Checkout) -> Run:
    exit_code, output = event.data.get("exit_code"), event.data.get("output") or ""
    acts = [_act(step, event.data.get("cwd"), checkout) for step in steps]
    if not exit_code and (
        event.data.get("unfinished") or all(a.effect is Effect.LOOKS for a in acts)
    ):
        return Run(event, acts, None)
    working = [act for act in acts if act.effect is not Effect.LOOKS]
    hidden = exit_code is None or not all(act.step.proven for act in working)
    failed = bool(exit_code) or (hidden and shows_failure(output))
    if not exit_code and failed and len(working) == 1:
        failed = not ends_in_a_pass(output)
    # A filter such as grep may have dropped the very line that reported a failure.
    readable = not failed and all(step.program not in ("grep", "rg", "wc") for step in steps)
    if exit_code == 0:
        acts = [replace(a, passed=a.step.awaited and (a.step.proven or readable)) for a in acts]
    elif exit_code is None and readable and shows_success(output):
        acts = [replace(act, passed=act.step.awaited) for act in acts]
    return Run(event, acts, find_error(steps, output) if failed else None, failed)


def _act(step: Step, cwd: str | None, checkout: Checkout) -> Act:
    if step.words[:3] == ("git", "worktree", "add"):
        checkout.add_worktree(cwd, step.directory, step.words[3:])
    folder = checkout.folder(cwd, step.directory)
    if folder == ".":
        words, env = (tuple(map(checkout.relative, part)) for part in (step.words, step.env))
        if (words, env) != (step.words, step.env):
            step = replace(step, words=words, env=env)
    invocation = recognise(step)
    if invocation and invocation.directory != ".":
        folder = checkout.folder(cwd, posixpath.join(step.directory, invocation.directory))
    return Act(step, folder, effect_of(step, invocation), invocation, passed=False)
