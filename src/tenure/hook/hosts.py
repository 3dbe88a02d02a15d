"""Each host's payloads and replies. What only one event needs is imported when it comes."""

from __future__ import annotations

import json
import os
import re

from tenure.capture.transcripts.session import shortened, string
from tenure.hook.step import Step

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tenure.capture.transcripts.session import Json

NAMES = ("claude-code", "codex", "gemini-cli", "cursor")

_GEMINI_FILE_TOOLS = {"read_file": "read", "write_file": "edit", "replace": "edit"}
_CURSOR_FILE_TOOLS = {"Read": "read", "Write": "edit", "Edit": "edit", "StrReplace": "edit"}
# The lines that Gemini CLI may put after a command's output, last first.
_GEMINI_TRAILERS = ("Process Group PGID", "Background PIDs", "Signal", "Exit Code")


def read(host: str, payload: Json) -> Step:
    if host == "cursor":
        return _cursor(payload)
    # Codex names no such folder, and one inherited from another agent would mislead.
    variable = {"claude-code": "CLAUDE_PROJECT_DIR", "gemini-cli": "GEMINI_PROJECT_DIR"}.get(host)
    folders = [payload.get("cwd") or os.getcwd(), os.environ.get(variable or "", "")]
    step = Step(host, payload, payload["session_id"], folders)
    if host == "gemini-cli":
        _gemini(step, payload)
    else:
        _claude_code_or_codex(step, payload)
    return step


def reply(host: str, payload: Json, context: str) -> Json | None:
    """Codex fails a hook for an unknown key, so nothing is said that need not be."""
    event = payload["hook_event_name"]
    if host == "cursor":
        go_on: Json = {"continue": True} if event == "beforeSubmitPrompt" else {}
        return go_on | ({"additional_context": context} if context else {})
    if context:
        return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": context}}
    return None


def cursor_has_its_own_hook() -> bool:
    try:
        with open(os.path.expanduser("~/.cursor/hooks.json"), "rb") as file:
            return re.search(rb"\btenure-hook'? cursor\b", file.read()) is not None
    except OSError:
        return False


def _claude_code_or_codex(step: Step, payload: Json) -> None:
    transcript = payload.get("transcript_path")
    match payload["hook_event_name"]:
        case "SessionStart":
            step.started(compacted=payload.get("source") == "compact")
        case "UserPromptSubmit":
            step.prompted(payload["prompt"], transcript)
        case "PostToolUse" | "PostToolUseFailure":
            (_codex_tool if step.session.source == "codex" else _claude_code_tool)(step, payload)
            step.used_a_tool()
        case "Stop":
            step.stop(transcript)
        case "SubagentStop":
            step.stop(payload.get("agent_transcript_path"))
        case "SessionEnd":
            step.ended(transcript)


def _claude_code_tool(step: Step, payload: Json) -> None:
    """The payload holds what the transcript will, so it is put in that form for the same reader."""
    from tenure.capture.transcripts.claude_code import ClaudeCodeReader

    if payload.get("is_interrupt"):  # The transcript tells whether it was rejected or stopped.
        return
    call_id = step.call(payload.get("tool_use_id")).id
    details = payload.get("tool_response")
    details = details if isinstance(details, dict) else {}
    failed = payload["hook_event_name"] == "PostToolUseFailure"
    streams = [payload.get("error")] if failed else [details.get("stdout"), details.get("stderr")]
    use = {"id": call_id, "name": payload["tool_name"], "input": payload["tool_input"]}
    result = {"tool_use_id": call_id, "content": "\n".join(filter(None, streams))}
    reader = ClaudeCodeReader(step.session)
    reader.read({"type": "assistant", "message": {"content": [{"type": "tool_use", **use}]}})
    block = {"type": "tool_result", "is_error": failed, **result}
    reader.read({"type": "user", "message": {"content": [block]}, "toolUseResult": details})


def _codex_tool(step: Step, payload: Json) -> None:
    tool, response = payload["tool_name"], payload.get("tool_response")
    if tool not in ("Bash", "apply_patch"):
        return
    call = step.call(payload.get("tool_use_id"))
    command = string(payload["tool_input"]["command"])
    output = response if isinstance(response, str) else ""
    if tool == "apply_patch" or command.startswith("apply_patch"):
        from tenure.capture.transcripts.codex_tools import absolute, patched_files

        if "Success" in output:  # If it says so in other words, the rollout brings the edit.
            call.paths = absolute(patched_files(command), call.cwd)
    else:
        call.command, call.output = command, output
    step.session.close(call)  # The exit code is only in the rollout, which is read at the stop.


def _gemini(step: Step, payload: Json) -> None:
    match payload["hook_event_name"]:
        case "SessionStart":
            step.started()
        case "BeforeAgent":
            step.prompted(payload["prompt"])
        case "AfterTool":
            _gemini_tool(
                step, payload["tool_name"], payload["tool_input"], payload["tool_response"]
            )
            step.used_a_tool()
        case "AfterAgent":
            step.stop()
        case "SessionEnd":
            step.ended()


def _gemini_tool(step: Step, tool: str, arguments: Json, response: Json) -> None:
    call, exit_code = step.call(None), None
    if tool == "run_shell_command":
        call.command = string(arguments["command"])
        call.cwd = os.path.normpath(os.path.join(call.cwd, arguments.get("dir_path") or ""))
        call.output, exit_code = _gemini_result(_gemini_text(response.get("llmContent")))
        if exit_code == 0 and (response.get("error") or arguments.get("is_background")):
            exit_code = None
    elif tool in _GEMINI_FILE_TOOLS and not response.get("error"):
        path = arguments.get("file_path") or arguments["absolute_path"]
        call.paths, call.action = [os.path.join(call.cwd, path)], _GEMINI_FILE_TOOLS[tool]
    step.session.close(call, exit_code)


def _gemini_text(content: object) -> str:
    """Content is a string, a part or a list of either."""
    if isinstance(content, list):
        return "\n".join(map(_gemini_text, content))
    return string(content.get("text", "") if isinstance(content, dict) else content or "")


def _gemini_result(text: str) -> tuple[str, int | None]:
    """The output and the exit code. It is read from the end, as output can hold the same words."""
    text = shortened(text).strip()
    text = text.removeprefix("<untrusted_context>").removesuffix("</untrusted_context>").strip()
    if not text.startswith("Output:"):  # a sentence: cancelled, timed out or in the background
        return text, None
    trailers = {}
    for name in _GEMINI_TRAILERS:
        rest, _, last = text.rpartition("\n")
        if last.startswith(f"{name}: "):
            text, trailers[name] = rest, last.removeprefix(f"{name}: ")
    output = text.removeprefix("Output:").removeprefix(" ")
    code = trailers.get("Exit Code", "0")  # written only if it is not 0
    known = code.isdecimal() and "Signal" not in trailers
    return "" if output == "(empty)" else output, int(code) if known else None


def _cursor(payload: Json) -> Step:
    # Cursor runs a user's hooks in its own folder, and often leaves `cwd` empty.
    arguments = payload.get("tool_input")
    arguments = arguments if isinstance(arguments, dict) else {}
    root = next(iter(payload.get("workspace_roots") or ()), "")
    cwd = arguments.get("cwd") or arguments.get("working_directory") or payload.get("cwd")
    folders = [os.path.join(root, cwd) if cwd else root, root]
    step = Step("cursor", payload, payload.get("conversation_id") or payload["session_id"], folders)
    match payload["hook_event_name"]:
        case "sessionStart":
            step.started()
        case "beforeSubmitPrompt":
            step.prompted(payload["prompt"])
        case "postToolUse" | "postToolUseFailure":
            _cursor_tool(step, payload, arguments)
            step.used_a_tool()
        case "stop":
            step.stop()
        case "sessionEnd":
            step.ended(outcome="abandoned" if payload.get("reason") == "aborted" else "unknown")
    return step


def _cursor_tool(step: Step, payload: Json, arguments: Json) -> None:
    call, exit_code = step.call(payload.get("tool_use_id")), None
    failed = payload["hook_event_name"] == "postToolUseFailure"
    failure = payload.get("failure_type", "error") if failed else None
    rejected = failure == "permission_denied"
    call.cancelled = bool(payload.get("is_interrupt"))
    if (tool := payload["tool_name"]) == "Shell":
        call.command = string(arguments["command"])
        if failed:
            # Cursor says that it failed, but not with which code. Any but 0 teaches the same.
            call.output = string(payload.get("error_message") or "")
            exit_code = 1 if failure == "error" else None
        else:
            call.output, exit_code = _cursor_result(payload["tool_output"])
    elif tool in _CURSOR_FILE_TOOLS and (rejected or not failed):
        path = arguments.get("file_path") or arguments["path"]
        call.paths, call.action = [os.path.join(call.cwd, path)], _CURSOR_FILE_TOOLS[tool]
    step.session.close(call, exit_code, rejected=rejected)


def _cursor_result(tool_output: str) -> tuple[str, int | None]:
    try:
        result = json.loads(tool_output)
        streams = [result.get(name) for name in ("output", "stdout", "stderr")]
    except (ValueError, AttributeError):
        return tool_output, None
    return "\n".join(filter(None, streams)), result.get("exitCode")
