"""Copilot CLI's `events.jsonl`, in which a session's sub-agents write too."""

import json
import os
import re
import zlib

from tenure.capture.projects import project_of_remote
from tenure.capture.transcripts.session import Call, Json, Session, shortened, string
from tenure.capture.transcripts.tools import describe

KINDS = {
    **dict.fromkeys(("bash", "powershell"), "run"),
    **dict.fromkeys(("create", "edit", "str_replace", "insert"), "edit"),
    "view": "read",
    "apply_patch": "patch",
}
_POLLS = ("read_bash", "write_bash", "stop_bash", "read_powershell", "stop_powershell")
# Families of records in which all else is the host's notes to itself.
_BOOKKEEPING = (
    *("session.", "assistant.", "system.", "hook.", "permission.", "subagent.", "skill.", "mcp."),
    *("tool_search.", "human_response.", "external_tool.", "tool.user_requested"),
)
_EXITED = r"<(?:shellId: .{1,200} completed|exited) with exit code (-?\d{1,10})>"
_RUNS_ON = r"<command [a-z ]{0,40}(?:shellId|sessionId|id): ([^\s>]++).*>"
_ADVICE = r'(?<!\n)\n++Tool "[^"\n]{1,200}" (?:succeeded|failed)\. Additional guidance from '


class CopilotCliReader:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._ids: dict[str, str] = {}  # of the open calls that a hook has named
        self._ended: dict[str, tuple[Call, int | None]] = {}

    @staticmethod
    def recognises(record: Json) -> bool:
        return record.get("type") == "session.start" and isinstance(record.get("data"), dict)

    def read(self, record: Json) -> None:
        session, kind, data = self.session, string(record["type"]), record.get("data") or {}
        session.time = string(record.get("timestamp") or session.time)
        session.agent_id = string(record.get("agentId") or data.get("parentToolCallId") or "")
        if kind in ("assistant.message", "user.message", "session.shutdown"):
            self._close_the_ended()
        match kind:
            case "session.start" | "session.resume" | "session.context_changed":
                session.id = string(data.get("sessionId") or session.id)
                self._move(data.get("context") or data)
            case "user.message":
                by_host = data.get("source", "user") != "user" or data.get(
                    "isAutopilotContinuation"
                )
                if not (by_host or session.agent_id) and (text := data["content"].strip()):
                    session.prompt(string(record["id"]), text)
            case "assistant.message" if not data.get("toolRequests"):
                session.reply(string(record["id"]), data.get("content") or "")
            case "tool.execution_start":
                self.start(data["toolCallId"], data["toolName"], data.get("arguments"))
            case "hook.start" if data["hookType"] in ("postToolUse", "postToolUseFailure"):
                self._name_as_the_hook_did(data["input"])
            case "tool.execution_complete":
                self._complete(data)
            case "system.notification" if data["kind"]["type"] == "shell_completed":
                self._exited(data["kind"])
            case "abort":
                session.interrupted = data.get("reason") != "autopilot_credit_limit"
            case _ if not kind.startswith(_BOOKKEEPING):
                session.unknown("records", kind)

    def start(self, call_id: str, tool: str, arguments: object) -> Call:
        call = Call(string(call_id), self.session.time, self.session.cwd)
        self.session.open(described(call, tool, arguments))
        return call

    def finish(self, call: Call, text: str) -> None:
        """The tool did its work, and said this."""
        polled = call.input if call.tool in _POLLS and isinstance(call.input, dict) else {}
        if call.command:
            self._shell_said(call, text)
            return
        if running := self.session.running(polled.get("shellId") or polled.get("sessionId")):
            running.cancelled |= call.tool.startswith("stop_")
            self._shell_said(running, text)
        self.session.close(call)

    def _move(self, context: Json) -> None:
        session = self.session
        session.move_to(context.get("cwd"))
        session.branch = string(context.get("branch") or "")
        is_gone = not os.path.isdir(session.cwd)  # noqa: PTH112
        if is_gone and not session.own_project and (repository := context.get("repository")):
            host = context.get("repositoryHost") or "github.com"
            session.name_project(project_of_remote(f"https://{host}/{repository}", session.cwd))

    def _name_as_the_hook_did(self, payload: Json) -> None:
        """A hook is not told a call's id. But its payload is recorded, so both can go by that."""
        calls = self.session.calls
        ended = described(Call("", "", payload["cwd"]), payload["toolName"], payload["toolArgs"])
        named = self._ids.values()
        alike = [
            call
            for call in calls.values()
            if call.tool == ended.tool and not call.started and call.id not in named
        ]
        # The record leaves out arguments that are very long.
        if call := next((c for c in alike if c.input == ended.input), alike and alike[0]):
            old, call.id = call.id, id_of(payload | {"toolArgs": call.input})
            self._ids[old], calls[call.id] = call.id, calls.pop(old)

    def _complete(self, data: Json) -> None:
        session, call_id = self.session, data["toolCallId"]
        call = session.calls.get(self._ids.pop(call_id, call_id))
        error = data.get("error") or {}
        if call is None or session.drop_if_held(call, error.get("message") or ""):
            return
        if data.get("isUserRequested"):  # the person's own `!command`
            del session.calls[call.id]
        elif data["success"]:
            self.finish(call, re.split(_ADVICE, data["result"]["content"], maxsplit=1)[0])
        elif error.get("code") in ("denied", "rejected"):
            reason = error["message"].partition("User feedback: ")[2].strip()
            session.reject(call, reason, by_user=error["code"] == "rejected")
        else:
            session.fail(call, error.get("message") or "")

    def _shell_said(self, call: Call, text: str) -> None:
        output, _, status = shortened(text).rstrip().rpartition("\n")
        exited, runs_on = re.fullmatch(_EXITED, status), re.fullmatch(_RUNS_ON, status)
        call.output = (output if exited or runs_on else text) or call.output
        if exited or call.cancelled or not (runs_on or call.started):
            self.session.close(call, int(exited[1]) if exited else None)
        elif runs_on:
            call.runs_on(runs_on[1])

    def _exited(self, notice: Json) -> None:
        if call := self.session.running(notice.get("shellId")):
            self._ended[call.id] = (call, notice.get("exitCode"))

    def _close_the_ended(self) -> None:
        """The host reads a command's output just after it announces the end, or never."""
        while self._ended:
            call, exit_code = self._ended.popitem()[1]
            if call.id in self.session.calls:
                self.session.close(call, exit_code)


def id_of(payload: Json) -> str:
    """Of the call that a hook's payload reports. Calls that run side by side can end together."""
    call = described(Call("", "", ""), payload["toolName"], payload["toolArgs"])
    checksum = zlib.crc32(ascii((call.tool, call.command, call.paths)).encode())
    return f"{payload['sessionId']}:{payload['timestamp']}:{checksum:08x}"


def described(call: Call, tool: str, arguments: object) -> Call:
    if isinstance(arguments, str) and arguments.startswith("{"):  # as older builds give them
        arguments = json.loads(arguments)
    if tool == "str_replace_editor" and isinstance(arguments, dict):
        tool = arguments.get("command") or tool
    return describe(call, tool, arguments, KINDS)
