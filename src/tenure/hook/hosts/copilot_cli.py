"""GitHub Copilot CLI."""

import os
import re
import time

from tenure.capture.transcripts.copilot_cli import KINDS, CopilotCliReader, described, id_of
from tenure.capture.transcripts.session import Call, Json
from tenure.hook.host import TIMEOUT_SECONDS, Host, Reply, denial, given
from tenure.hook.memory import Memory
from tenure.hook.step import Step
from tenure.hook.tails import last_output, last_record

# A payload does not name its event. The first of these fields that it has does.
_EVENTS = {
    "toolResult": "postToolUse",
    "error": "postToolUseFailure",
    "toolName": "preToolUse",
    "stopReason": "agentStop",
    "agentName": "subagentStart",
    "prompt": "userPromptSubmitted",
    "trigger": "preCompact",
    "reason": "sessionEnd",
    "source": "sessionStart",
}
_SAVED = r"Output too large[^\n]{0,80} Saved to: ([^\n]+-copilot-tool-output-[\w-]+\.txt)\n"
# The host writes its transcript in batches, a tenth of a second apart. This leaves the hook time.
FLUSH_SECONDS = 0.5


class CopilotCli(Host):
    name, title, program = "copilot-cli", "Copilot CLI", "copilot"
    usual_folder, moved_by = ".copilot", "COPILOT_HOME"
    hooks_name, mcp_name = "hooks/tenure.json", "mcp-config.json"
    history = ("session-state/*/events.jsonl", "session-state/*.jsonl")
    project_variable = "COPILOT_PROJECT_DIR"
    hooks_extras, mcp_extras = {"version": 1}, {"type": "local", "tools": ["*"]}
    events = dict.fromkeys(_EVENTS.values())
    before_tool, takes_context_before_tool, tool_kinds = "preToolUse", True, KINDS
    failure = {
        "hook_event_name": "postToolUse",
        "sessionId": "doctor",
        "timestamp": 0,
        "toolName": "bash",
        "toolArgs": {"command": "tenure doctor"},
        "toolResult": {"textResultForLlm": "A probe.\n<exited with exit code 1>"},
    }

    def event_of(self, payload: Json) -> str:
        return next((event for field, event in _EVENTS.items() if field in payload), "")

    def coming_call(self, step: Step, payload: Json) -> Call:
        return described(step.call(None), payload["toolName"], payload["toolArgs"])

    def who(self, payload: Json, home: str) -> tuple[str, str | None]:
        """A sub-agent has a `sessionId` of its own, and its parent may be a sub-agent too."""
        agent_id, parent = payload.get("agentId"), payload.get("parentAgentId")
        if self.event_of(payload) == "subagentStart" and not agent_id:  # an older build
            return payload["sessionId"], f"started-{payload['timestamp']}"
        if not (agent_id and parent):
            return payload["sessionId"], agent_id
        session_id = Memory(home, self.name, parent).notes.get("session") or parent
        own = Memory(home, self.name, agent_id)
        own.notes["session"] = session_id
        own.save()
        return session_id, agent_id

    def follow(self, step: Step, payload: Json) -> None:
        usual = os.path.join(self.folder, "session-state", step.session.id, "events.jsonl")
        transcript = payload.get("transcriptPath") or usual
        match self.event_of(payload):
            case "sessionStart" | "subagentStart":
                # A resumed session has lost what it was told at its start.
                step.started(compacted=payload.get("source") == "resume")
            case "userPromptSubmitted":
                step.start_if_due()
                step.prompted(payload["prompt"], transcript)
            case "postToolUse" | "postToolUseFailure":
                self.used_a_tool(step, payload)
            case "preCompact":
                step.compacted()
            case "agentStop":
                step.stop(transcript)
            case "sessionEnd":
                _await_own_record(transcript, payload)
                step.ended(transcript, "abandoned" if payload["reason"] == "abort" else "unknown")

    def used_a_tool(self, step: Step, payload: Json) -> None:
        reader = CopilotCliReader(step.session)
        call = reader.start(id_of(payload), payload["toolName"], payload["toolArgs"])
        result = payload.get("toolResult") or {"resultType": "failure"}
        text = result.get("textResultForLlm") or payload.get("error") or ""
        if result.get("resultType") != "success" and step.session.drop_if_held(call, text):
            return
        if (outcome := result.get("resultType")) in ("denied", "rejected"):
            step.session.close(call, rejected=True)
        elif outcome == "failure":
            step.session.fail(call, text)
        else:
            reader.finish(call, _with_its_end(text))

    def answer(self, payload: Json, reply: Reply) -> list[Json]:
        progress = given(type=reply.notice and "progress", message=reply.notice)
        said = denial(reply.context) if reply.holds else given(additionalContext=reply.context)
        return [line for line in (progress, said) if line]

    def entry(self, command: str, matcher: Json) -> Json:
        return {"type": "command", "command": command, "timeoutSec": TIMEOUT_SECONDS}


def _await_own_record(transcript: str, payload: Json) -> None:
    """No later hook would read the last turn, which is there once this hook's start is."""
    marks = '"sessionEnd"', f":{payload.get('timestamp')}"
    until = time.monotonic() + FLUSH_SECONDS
    while os.path.isfile(transcript) and not last_record(transcript, *marks):
        if time.monotonic() > until:
            break
        time.sleep(0.02)


def _with_its_end(text: str) -> str:
    """Of a long output the payload has only the first lines, and errors are among the last."""
    saved = text.startswith("Output too large") and re.match(_SAVED, text)
    if not (saved and (output := last_output(saved[1]))):
        return text
    status = text.rstrip().rpartition("\n")[2]
    return f"{output.rstrip().removesuffix(status).rstrip()}\n{status}"


HOST = CopilotCli()
