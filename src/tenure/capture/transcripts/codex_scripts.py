"""The calls that Codex makes from programs, wherever no item of their own reports them."""

from __future__ import annotations

import re

from tenure.capture.transcripts.codex_calls import SHELL_TOOLS, CodexCalls
from tenure.capture.transcripts.session import MAX_OPEN_CALLS, Json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tenure.capture.transcripts.code_mode.tracing import ToolCall

_HEADER = (
    r"Script (?:running with cell ID (\S++)|(\w++))[^\n]*+\n(?:Wall time[^\n]*\n)?(?:Output:\n?)?"
)
_ERROR = "Script error:\n"
_OWN_MISTAKE = r"(?:Syntax|Reference|Type|Range)Error\b"


class _Script:
    def __init__(self, call_id: str, source: str, time: str) -> None:
        self.id, self.source, self.time = call_id, source, time
        self.cell = ""  # the host's name for it, once it has outlasted its call
        self.printed: list[str] = []
        self.items: list[tuple[str, str]] = []  # the kind and time of each that came while it ran


class Scripts:
    def __init__(self, calls: CodexCalls) -> None:
        self.commands_have_items = False
        self._calls, self._session = calls, calls.session
        self._has_seen_a_command_item = False
        self._awaited: dict[str, _Script] = {}  # by the id of its own call, or of a wait for it

    def begin(self, call_id: str, source: str) -> None:
        self._calls.forget_closed()
        # As an open call, it keeps a reading in parts from moving past it.
        self._calls.call(call_id, "exec", {})
        self._awaited = {k: s for k, s in self._awaited.items() if s.id in self._session.calls}
        if call_id in self._session.calls and len(self._awaited) < MAX_OPEN_CALLS:
            self._awaited[call_id] = _Script(call_id, source, self._session.time)

    def wait(self, call_id: str, cell: object) -> None:
        for script in list(self._awaited.values()):
            if script.cell == str(cell):
                self._awaited[call_id] = script

    def note_item(self, kind: str) -> None:
        self._has_seen_a_command_item |= kind == "command"
        for call_id, script in self._awaited.items():
            if call_id == script.id:
                script.items.append((kind, self._session.time))

    def output(self, call_id: str, blocks: list[str]) -> bool:
        """Whether it was a program's."""
        script = self._awaited.get(call_id)
        if script is None or script.id not in self._session.calls:
            return False
        first, *rest = blocks or [""]
        if header := re.match(_HEADER, first):
            script.printed += [*filter(None, [first[header.end() :]]), *rest]
            script.cell = header[1] or ""
            if not script.cell:
                self._end(script, completed=header[2] == "completed")
        elif "aborted" in first[:100]:
            self._session.interrupted = True
            self._end(script, completed=False)
        else:  # what it passed to notify()
            script.printed += blocks
        return True

    def _end(self, script: _Script, *, completed: bool) -> None:
        from tenure.capture.transcripts.code_mode.results import fill_in
        from tenure.capture.transcripts.code_mode.tracing import Trace

        session, error = self._session, ""
        del session.calls[script.id]
        if not completed and script.printed and script.printed[-1].startswith(_ERROR):
            error = script.printed.pop().removeprefix(_ERROR)
        try:
            trace = Trace(script.source)
        except ValueError:
            if not (script.items or error.startswith("SyntaxError")):
                for tool in re.findall(r"\btools\.(\w+)", script.source) or ["exec"]:
                    session.unknown("calls in programs", tool)
            return
        fill_in(trace, script.printed)
        calls = trace.calls
        proven = {n for n, call in enumerate(calls) if call.result}
        itemised = self._itemised(calls, script)
        last = max(proven | itemised.keys(), default=-1)
        culprit = _culprit(calls, last + 1, error)
        reached = len(calls) if completed else last if culprit is None else culprit
        now, session.time = session.time, script.time
        for number, call in enumerate(calls[: reached + 1]):
            if number in itemised:  # What follows it in the program must follow it in time.
                session.time = itemised[number]
            elif number == culprit:
                self._report(f"{script.id}:{number + 1}", call, error)
            elif call.certain or number in proven:
                self._report(f"{script.id}:{number + 1}", call, None)
            elif not self._has_an_item(call):
                session.skipped["calls that a program may not have made"] += 1
        session.time = now

    def _itemised(self, calls: list[ToolCall], script: _Script) -> dict[int, str]:
        """By number, the calls that an item has reported, and when it did."""
        found: dict[int, str] = {}
        for kind, time in script.items:
            numbers = (n for n, call in enumerate(calls) if _kind(call) == kind and n not in found)
            if (number := next(numbers, None)) is not None:
                found[number] = time
        return found

    def _has_an_item(self, call: ToolCall) -> bool:
        """A command's item comes when it ends, which may be long after its program has."""
        if _kind(call) != "command":
            return False
        has_ended = "exit_code" in call.result
        return self._has_seen_a_command_item or (self.commands_have_items and not has_ended)

    def _report(self, call_id: str, call: ToolCall, error: str | None) -> None:
        if error is None and self._has_an_item(call):
            return
        arguments = call.argument if isinstance(call.argument, dict) else {"input": call.argument}
        if not _is_legible(call, arguments):
            return self._session.unknown("calls in programs", call.tool)
        self._calls.call(call_id, call.tool, arguments)
        self._calls.output(call_id, error or _as_output(call))
        # Unless it said that it runs on, it ended, with a code that the program did not print.
        if (left := self._session.calls.get(call_id)) and not left.process:
            self._session.close(left)


def _kind(call: ToolCall) -> str:
    if call.tool in SHELL_TOOLS:
        return "command"
    return "mcp" if call.tool.startswith("mcp__") else call.tool.removeprefix("apply_")


def _culprit(calls: list[ToolCall], first: int, error: str) -> int | None:
    """The call that threw the error, of those from the first that left no sign of having run."""
    if not error or re.match(_OWN_MISTAKE, error):
        return None
    numbers = range(first, len(calls))
    named = (n for n in numbers if calls[n].tool in error[:100])
    return next(named, first if len(numbers) == 1 else None)


def _is_legible(call: ToolCall, arguments: Json) -> bool:
    """Whether what matters of its arguments stands in the program, and is not computed."""
    if call.tool == "write_stdin":
        return isinstance(arguments.get("session_id"), int | str)
    if call.tool in SHELL_TOOLS:
        command = arguments.get("cmd") or arguments.get("command")
        return isinstance(command, str) and isinstance(arguments.get("workdir"), str | None)
    return call.tool != "apply_patch" or isinstance(arguments.get("input"), str)


def _as_output(call: ToolCall) -> str:
    """As the tool would have answered outside a program."""
    result = call.result
    if call.tool == "apply_patch":  # It throws if it fails.
        return "Success"
    if "text" in result:
        return str(result["text"])
    status = "Process ended"
    if type(code := result.get("exit_code")) is int:
        status = f"Process exited with code {code}"
    elif type(process := result.get("session_id")) is int:
        status = f"Process running with session ID {process}"
    return f"{status}\nOutput:\n{result.get('output', '')}"
