"""Codex's rollouts: whose thread it is, what was said, and which records are calls."""

from __future__ import annotations

import hashlib
import json

from tenure.capture.git_files import shared_git_folder, working_tree_of
from tenure.capture.projects import project_of_remote
from tenure.capture.transcripts.codex_calls import CodexCalls
from tenure.capture.transcripts.codex_scripts import Scripts
from tenure.capture.transcripts.codex_tools import arguments_of, tool_name
from tenure.capture.transcripts.session import Json, Session, string, texts

_RECORDS = ("session_meta", "turn_context", "response_item", "event_msg")
# Records, items and events that tell of no work, or that repeat what another one tells.
_BOOKKEEPING = frozenset(
    {
        *("compacted", "world_state", "token_usage_record", "inter_agent_communication"),
        *("inter_agent_communication_metadata", "message", "reasoning", "additional_tools"),
        *("compaction", "ghost_snapshot", "tool_search_call", "tool_search_output", "token_count"),
        *("agent_reasoning", "agent_reasoning_raw_content", "context_compacted", "turn_aborted"),
        *("thread_name_updated", "thread_settings_applied", "thread_rolled_back", "web_search_end"),
        *("entered_review_mode", "exited_review_mode", "view_image_tool_call", "error"),
        *("dynamic_tool_call_request", "dynamic_tool_call_response", "collab_agent_spawn_end"),
        *("collab_waiting_end", "collab_agent_interaction_end", "collab_close_end", "Reasoning"),
        *(
            "sub_agent_activity",
            "Plan",
            "WebSearch",
            "ImageView",
            "ContextCompaction",
            "HookPrompt",
        ),
        *("CollabAgentToolCall", "SubAgentActivity", "DynamicToolCall", "agent_message"),
    }
)
# What the host, a hook or another agent wrote in the user's name.
_HOST_OPENINGS = (
    "# AGENTS.md instructions",
    "<environment_context>",
    "<user_instructions>",
    "<skill>",
    "<user_shell_command>",
    "<turn_aborted>",
    "<subagent_notification>",
    "<hook_prompt",
    "<recommended_plugins>",
    "<codex_internal_context",
)


class CodexReader:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._thread = ""
        self._is_fork = False
        self._first_own_ordinal = 0
        self._in_copied_turn = False
        self._calls = CodexCalls(session)
        self._scripts = Scripts(self._calls)
        self._last_prompt = ("", "")
        self._last_reply: str | None = None  # None until the start of a turn has been read

    @staticmethod
    def recognises(record: Json) -> bool:
        return record.get("type") in _RECORDS and isinstance(record.get("payload"), dict)

    def read(self, record: Json) -> None:
        kind = record.get("type")
        if kind not in _RECORDS:
            return self._pass_over(kind)
        payload = record["payload"]
        self.session.time = string(record.get("timestamp") or self.session.time)
        if kind == "session_meta":
            self._begin(payload)
        elif self._is_copied(record):
            self.session.skipped["records copied from a parent session"] += 1
        elif kind == "turn_context":
            self.session.move_to(payload.get("cwd"))
        elif kind == "response_item":
            self._response_item(payload)
        else:
            self._event(payload["item"] if payload["type"] == "item_completed" else payload)

    def _begin(self, meta: Json) -> None:
        if self._thread:  # only the first names the thread; a later one opens copied history
            return
        session = self.session
        session.id = self._thread = string(meta["id"])
        session.move_to(meta.get("cwd"))
        git = meta.get("git") or {}
        session.branch = string(git.get("branch") or "")
        if not session.own_project and (remote := git.get("repository_url")):
            root = working_tree_of(session.cwd)
            shared = shared_git_folder(root) if root else ""
            session.name_project(project_of_remote(remote, session.cwd, shared))
        self._is_fork = bool(meta.get("forked_from_id"))
        self._first_own_ordinal = int(meta.get("subagent_history_start_ordinal") or 0)
        self._scripts.commands_have_items = meta.get("history_mode") == "paginated"
        source = meta.get("source")
        if isinstance(source, dict) and (subagent := source.get("subagent")):
            session.agent_id = self._thread
            spawn = subagent.get("thread_spawn", {}) if isinstance(subagent, dict) else {}
            # Its work is part of its parent's session, and no independent sighting.
            root = meta.get("session_id") or self._thread  # newer builds name the topmost
            parent = spawn.get("parent_thread_id") or meta.get("parent_thread_id")
            session.id = string(root if root != self._thread else parent or root)

    def _is_copied(self, record: Json) -> bool:
        """A fork repeats its parent's turns under new times, which would misdate them."""
        payload = record["payload"]
        if self._is_fork and payload.get("type") == "task_started":
            self._in_copied_turn = _was_made_before(payload.get("turn_id") or "", self._thread)
        first_own = self._first_own_ordinal
        return self._in_copied_turn or int(record.get("ordinal") or 0) < first_own

    def _response_item(self, item: Json) -> None:
        calls, call_id = self._calls, item.get("call_id") or item.get("id") or ""
        match item["type"]:
            case "custom_tool_call" if item["name"] == "exec":
                self._scripts.begin(string(call_id), string(item["input"]))
            case "function_call" if item["name"] == "wait" and "cell_id" in arguments_of(item):
                self._scripts.wait(call_id, arguments_of(item)["cell_id"])
            case "function_call" | "custom_tool_call":
                calls.call(call_id, tool_name(item), arguments_of(item))
            case "local_shell_call":
                calls.call(call_id, "shell", item["action"])
            case "web_search_call":  # The model's own host runs it, and no output follows.
                call_id = call_id or self._id_for("search", repr(item))
                calls.call(call_id, "web_search", item.get("action") or {})
                calls.output(call_id, "")
            case "function_call_output" | "custom_tool_call_output":
                if not self._scripts.output(call_id, blocks := texts(item["output"])):
                    calls.output(call_id, "\n".join(blocks))
            case kind:
                self._pass_over(kind)

    def _event(self, event: Json) -> None:
        match event["type"]:
            case "user_message":
                self._prompt(event["type"], texts(event["message"]))
            case "UserMessage":
                self._prompt(event["type"], texts(event["content"]))
            case "turn_aborted" if event.get("reason", "interrupted") == "interrupted":
                self.session.interrupted = True
            case "task_started":
                self._last_reply = ""
            case "agent_message" | "AgentMessage":
                self._reply(event, "\n".join(texts(event.get("message") or event.get("content"))))
            case "task_complete":
                if self._last_reply == "":  # It repeats the last message, if there was one.
                    self._reply(event, string(event.get("last_agent_message") or ""))
                self.session.end_turn()
            case "mcp_tool_call_end" | "McpToolCall":
                self._scripts.note_item("mcp")
                self._calls.mcp_call_ended(event)
            case "exec_command_end" | "CommandExecution":
                self._scripts.note_item("command")
                self._calls.command_ended(event)
            case "patch_apply_end" | "FileChange":
                self._scripts.note_item("patch")
                self._calls.patch_ended(event)
            case kind:
                self._pass_over(kind)

    def _pass_over(self, kind: object) -> None:
        if kind not in _BOOKKEEPING:
            self.session.unknown("records", kind)

    def _prompt(self, form: str, blocks: list[str]) -> None:
        own = [b for b in map(str.strip, blocks) if b and not b.startswith(_HOST_OPENINGS)]
        text = "\n".join(own)
        last_form, last_text = self._last_prompt
        if not text or self.session.agent_id or (text == last_text and form != last_form):
            return
        self._last_prompt, self._last_reply = (form, text), ""
        self.session.prompt(self._id_for("prompt", text), text)

    def _reply(self, message: Json, text: str) -> None:
        if message.get("phase") != "commentary" and text != self._last_reply:
            self.session.reply(self._id_for("reply", text), text)
        self._last_reply = text

    def _id_for(self, kind: str, text: str) -> str:
        identity = json.dumps([self._thread, self.session.time, text]).encode()
        return f"{kind}-{hashlib.sha256(identity).hexdigest()[:32]}"


def _was_made_before(first: str, second: str) -> bool:
    """Version 7 UUIDs begin with their time. Of other ids nothing can be told."""
    return first[14:15] == second[14:15] == "7" and first[:13] < second[:13]
