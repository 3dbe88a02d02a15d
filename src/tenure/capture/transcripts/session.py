"""What the readers share: the session being read, its open calls, and the events it yields."""

from __future__ import annotations

import os
from collections import Counter

from tenure.capture.projects import place_of
from tenure.capture.users import user_of

TYPE_CHECKING = False  # spares the hook the import of typing
if TYPE_CHECKING:
    from typing import Any

Json = dict[str, "Any"]

# Keeps one event small enough to batch. The server redacts, then caps further.
MAX_TEXT_CHARS = 64_000
# Agents run a few dozen calls at once. One that 256 later calls still wait behind is not coming
# back, and letting it go bounds the memory held.
MAX_OPEN_CALLS = 256
# Repeats lie close to their originals. The server drops any from further back by their id.
MAX_REMEMBERED = 20_000
# A new version of a host brings a few new kinds of record. A damaged file could name millions.
MAX_REASONS = 100

# The reason for holding a call opens so. Hosts record such a call as denied or failed, but no
# person refused it and nothing went wrong.
HELD = "Tenure stopped this call once"
# Hosts put a few words of their own first, and some the hook's command line.
_HELD_WITHIN_CHARS = 1_000

# How a shell reports SIGINT, SIGKILL and SIGTERM.
_SIGNALLED = (130, 137, 143)
# The types that TENURE_OMIT_EVENTS may name.
_OPTIONAL = ("tool.called", "turn.ended")


class Call:
    """A tool call that waits for its result. It runs a command, touches paths, or neither."""

    def __init__(self, call_id: str, time: str, cwd: str) -> None:
        self.id = call_id
        self.time = time
        self.cwd = cwd
        self.tool = ""
        self.input: object = None  # kept only if it is neither a command nor a touch, or fails
        self.command = ""
        self.paths: list[str] = []
        self.action = "edit"
        self.output = ""
        self.process: str | None = None  # the host's name for it while it runs in the background
        self.exit_code: int | None = None  # if it has ended there, and its output is yet to be read
        self.started = False
        self.cancelled = False
        self.context: Json | None = None  # the session's branch and sub-agent when it was opened

    def runs_on(self, process: str | None, output: str = "") -> None:
        """Note that the command has started, and that its exit code is still to come."""
        self.started = True
        self.process = process
        self.output = shortened(self.output + output)


class Session:
    """A reader or a hook reports what happens, and events collect.

    It keeps `id`, `time` and `cwd` current, and `branch` and `agent_id` where the host tells them.
    """

    def __init__(
        self, source: str, project: str | None, skipped: Counter[str], user: str = ""
    ) -> None:
        """Without a `user`, the folder where the session began shows whose it is."""
        self.source = source
        self.project = project
        self.own_project = ""  # as the transcript names it, even if another was given
        self.skipped = skipped
        self.path = ""  # of the transcript
        self.id = ""
        self.time = ""
        self.cwd = ""
        self.first_cwd = ""
        self.branch = ""
        self.agent_id = ""  # empty for the main agent
        self.interrupted = False
        self.calls: dict[str, Call] = {}
        self.events: list[Json] = []
        self.pull_requests: set[str] = set()  # links, which show a lost folder's repository
        self._user = user
        self._seen: dict[object, None] = {}
        self._replies: dict[str, tuple[str, str, Json]] = {}  # by agent: id, time and data
        self._last_place: tuple[str, str, str] | None = None

    @property
    def user(self) -> str:
        self._user = user_of(self.first_cwd, self._user)
        return self._user

    def name_project(self, project: str) -> None:
        self.own_project, self.project = project, self.project or project

    def move_to(self, cwd: object) -> None:
        if cwd:
            self.cwd = string(cwd)
            self.first_cwd = self.first_cwd or self.cwd

    def has_seen(self, key: object) -> bool:
        return key in self._seen

    def is_new(self, key: object) -> bool:
        """True only the first time that a key is offered."""
        if key in self._seen:
            return False
        self._seen[key] = None
        if len(self._seen) > MAX_REMEMBERED:
            self._seen = dict.fromkeys(list(self._seen)[MAX_REMEMBERED // 2 :])
        return True

    def open(self, call: Call) -> None:
        self._replies.pop(self.agent_id, None)  # the turn went on
        if not self.is_new(call.id):
            self.skipped["repeated records"] += 1
            return
        call.command, call.context = shortened(call.command), self._context()
        self.calls[call.id] = call
        if len(self.calls) > MAX_OPEN_CALLS:
            self._stop_waiting_for(next(iter(self.calls.values())))

    def running(self, process: object) -> Call | None:
        return next((call for call in self.calls.values() if call.process == str(process)), None)

    def close(
        self, call: Call, exit_code: int | None = None, *, rejected: bool = False, reason: str = ""
    ) -> None:
        """Yield the call's events. They bear its start time: that is the code it ran against.

        `reason` is what the user said in rejecting it.
        """
        self.calls.pop(call.id, None)
        verdict: Json = (
            {"rejected": rejected, "reason": reason} if reason else {"rejected": rejected}
        )
        if call.command:
            # A command that someone stopped, or a signal ended, did not fail on its merits.
            stopped = call.cancelled or (
                type(exit_code) is int and (exit_code < 0 or exit_code in _SIGNALLED)
            )
            known = type(exit_code) is int and not stopped
            result = {"exit_code": exit_code if known else None, "output": call.output}
            data = {"command": call.command, **result, **verdict}
            if stopped or (call.process and not known):
                data["unfinished"] = True
            self._emit_call("command.ran", call.id, call, data)
        for number, path in enumerate(call.paths, 1):
            event_id = call.id if len(call.paths) == 1 else f"{call.id}:{number}"
            data = {"path": path, "action": call.action, **verdict}
            self._emit_call("file.touched", event_id, call, data)
        if call.tool and not (call.command or call.paths):
            # A search of a folder that is not there may say only this.
            is_empty = call.output.startswith(("No files found", "No matches found"))
            self._emit_tool(call, verdict | ({"found_nothing": True} if is_empty else {}))

    def fail(self, call: Call, error: str) -> None:
        """The tool answered with an error. A command that ran and failed is closed instead."""
        self.calls.pop(call.id, None)
        if call.paths:  # What an edit would have written is the user's code, and is not kept.
            several = {"file_paths": call.paths} if call.paths[1:] else {}
            call.input = {"file_path": call.paths[0], **several}
        self._emit_tool(call, {"error": error.strip() or "failed", "rejected": False})

    def refuse(self, call: Call) -> None:
        """The call was dropped through no fault of its own, so there is nothing to learn."""
        del self.calls[call.id]
        self.skipped["calls that the tool refused"] += 1

    def reject(self, call: Call, reason: str, *, by_user: bool) -> None:
        """A person who gives a reason has said what to do next. One who gives none has stopped."""
        self.close(call, rejected=True, reason=reason)
        self.interrupted |= by_user and not reason
        if reason:
            self.prompt(f"{call.id}:reason", reason)

    def drop_if_held(self, call: Call, error: str) -> bool:
        """Whether this error only says that our own hook held the call."""
        if HELD not in error[:_HELD_WITHIN_CHARS]:
            return False
        self.calls.pop(call.id, None)
        self.skipped["calls that Tenure held"] += 1
        return True

    def prompt(self, prompt_id: str, text: str) -> None:
        self.end_turn()
        data = {"text": text, "interrupted": True} if self.interrupted else {"text": text}
        self.interrupted = False
        self._emit("prompt.submitted", prompt_id, self.time, "", data | self._context())

    def reply(self, reply_id: str, text: str) -> None:
        """The agent said this. It is kept if the turn ends before another call or reply."""
        if text := text.strip():
            data = {"text": shortened(text), **self._context()}
            self._replies[self.agent_id] = (reply_id, self.time, data)

    def end_turn(self) -> None:
        last = self._replies.pop(self.agent_id, None)
        if last and not self.interrupted:
            self._emit("turn.ended", last[0], last[1], "", last[2])

    def report_end(self, event_id: str, outcome: str) -> None:
        """Only a hook knows this: a transcript just stops."""
        data = {"outcome": outcome, **self._context()}
        self._emit("session.ended", event_id, self.time, "", data)

    def unknown(self, what: str, name: object) -> None:
        """Count something that the reader does not understand, as "unknown records: NAME"."""
        reason = f"unknown {what}: {name!s:.60}"
        has_room = reason in self.skipped or len(self.skipped) < MAX_REASONS
        self.skipped[reason if has_room else f"other unknown {what}"] += 1

    def end(self) -> None:
        for call in list(self.calls.values()):
            self._stop_waiting_for(call)
        for agent_id in list(self._replies):
            self.agent_id = agent_id
            self.end_turn()

    def project_at(self, cwd: str) -> str:
        return self._place_at(cwd)[0]

    def root_at(self, cwd: str) -> str:
        """The working tree that work in this folder is for, or "" if none is known."""
        return self._place_at(cwd)[1]

    def _place_at(self, cwd: str) -> tuple[str, str]:
        if self._last_place is None or self._last_place[0] != cwd:
            self._last_place = (cwd, *place_of(cwd, self.first_cwd, self.branch))
        return self._last_place[1:]

    def _stop_waiting_for(self, call: Call) -> None:
        if call.started:
            self.close(call, call.exit_code)
        else:  # its id stays unused, so a later import can still bring the result
            del self.calls[call.id]
            self.skipped["calls without a result"] += 1

    def _context(self) -> Json:
        named = {"branch": self.branch, "agent_id": self.agent_id}
        return {name: value for name, value in named.items() if value}

    def _emit_tool(self, call: Call, result: Json) -> None:
        from tenure.capture.tool_input import bounded

        data = {"tool": call.tool, "input": bounded(call.input, MAX_TEXT_CHARS), **result}
        self._emit_call("tool.called", call.id, call, data)

    def _emit_call(self, kind: str, event_id: str, call: Call, data: Json) -> None:
        context = self._context() if call.context is None else call.context
        self._emit(kind, event_id, call.time, call.cwd, data | context)

    def _emit(self, kind: str, event_id: str, time: str, cwd: str, data: Json) -> None:
        if kind in _OPTIONAL and kind in os.environ.get("TENURE_OMIT_EVENTS", ""):
            self.skipped["events that TENURE_OMIT_EVENTS leaves out"] += 1
            return
        project, root = self._place_at(cwd or self.cwd)
        project = self.project or project
        if not (self.id and time and project):
            self.skipped["events without a session, time or folder"] += 1
            return
        data = {"session_id": self.id, "project": project, **data}
        data |= {k: v for k, v in {"cwd": cwd, "root": root, "user": self.user}.items() if v}
        self.events.append(
            {
                "specversion": "1.0",
                "id": _sendable(event_id),
                "source": self.source,
                "type": f"tenure.{kind}",
                "time": _sendable(time),
                "data": {k: _sendable(v) if isinstance(v, str) else v for k, v in data.items()},
            }
        )


def string(value: object) -> str:
    """The value, which the format promises to be a string."""
    if not isinstance(value, str):
        raise TypeError(f"expected a string, not {type(value).__name__}")
    return value


def texts(content: Any) -> list[str]:
    """The text in content that is either a string or a list of blocks."""
    if isinstance(content, str):
        return [content]
    return [string(block["text"]) for block in content or () if "text" in block]


def shortened(text: str) -> str:
    if len(text) <= MAX_TEXT_CHARS:
        return text
    from tenure.capture.redaction import clip  # too slow for the hook to import on every step

    return clip(text, MAX_TEXT_CHARS)


def _sendable(text: str) -> str:
    text = shortened(text)
    # Hosts cut text by UTF-16 units, which leaves half characters that UTF-8 cannot carry.
    return text if text.isascii() else text.encode(errors="replace").decode()
