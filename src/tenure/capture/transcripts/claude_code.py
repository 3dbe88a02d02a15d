"""Claude Code's transcripts: `tool_use` blocks, paired by id with `tool_result` blocks."""

from __future__ import annotations

import re

from tenure.capture.transcripts.session import (
    MAX_OPEN_CALLS,
    Call,
    Session,
    shortened,
    string,
    texts,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tenure.capture.transcripts.session import Json

_LINKED_RECORDS = ("user", "assistant", "system", "attachment", "progress")
_FILE_TOOLS = {
    "Read": "read",
    "Edit": "edit",
    "MultiEdit": "edit",
    "Write": "edit",
    "NotebookEdit": "edit",
}

_REJECTION = "The user doesn't want to "
_REASON_STARTS = "the user said:\n"
_REASON_ENDS = "\n\nNote: The user's next message"
_DENIALS = ("Permission to use", "Permission for this action")
_INTERRUPTION = "[Request interrupted by user"
_EXIT_CODE = re.compile(r"Exit code (-?\d{1,10})\n?")
_BACKGROUND = re.compile(r"Command [^\n]{0,80}background[^\n]{0,40}? ID: ([\w-]+)")
_TASK_ID = re.compile(r"<task-id>([\w-]+)</task-id>")
_TASK_EXIT_CODE = re.compile(r"exit code (\d{1,10})\)?</summary>")

# What the host, a hook or another agent wrote in the user's name.
_HOST_FLAGS = ("isMeta", "isCompactSummary", "isSidechain", "teamName", "planContent")
_HOST_OPENINGS = ("<task-notification>", "Implement the following plan:")
_HOST_TAGS = re.compile(
    "<(command-name|command-message|local-command-(?:stdout|stderr|caveat)"
    "|bash-(?:input|stdout|stderr)|task-notification|system-reminder|session-start-hook"
    "|user-prompt-submit-hook|ide_opened_file|ide_selection|tick|goal)>"
)
_REMINDER_TAG = re.compile("<(system-reminder)>")
_ARGUMENT_TAGS = re.compile("</?command-args>")  # what follows a slash command is the user's


class ClaudeCodeReader:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._last_reason = ""
        self._unclaimed: dict[str, Json] = {}  # a quick tool's result can precede its call

    @staticmethod
    def recognises(record: Json) -> bool:
        return record.get("type") in _LINKED_RECORDS and "sessionId" in record

    def read(self, record: Json) -> None:
        kind = record.get("type")
        if kind not in _LINKED_RECORDS:
            return
        session = self.session
        session.id = string(record.get("sessionId") or session.id)
        session.time = string(record.get("timestamp") or session.time)
        session.move_to(record.get("cwd"))
        if kind == "assistant":
            self._assistant(record)
        elif kind == "user":
            self._user(record)
        elif kind == "attachment" and record["attachment"].get("type") == "queued_command":
            self._typed_mid_turn(record, record["attachment"])
        elif kind == "progress" and record["data"].get("type") == "agent_progress":
            # Some builds copy a sub-agent's records into its parent's file.
            self.read({**record["data"]["message"], "isSidechain": True})

    def _assistant(self, record: Json) -> None:
        for block in _blocks(record, "tool_use"):
            if not record.get("isSidechain"):
                self.session.interrupted = False  # the work went on
                self._last_reason = ""
            call = Call(string(block["id"]), self.session.time, self.session.cwd)
            tool, arguments = block["name"], block["input"]
            if tool == "Bash":
                call.command = string(arguments["command"])
            elif tool in _FILE_TOOLS:
                call.paths = [string(arguments.get("file_path") or arguments["notebook_path"])]
                call.action = _FILE_TOOLS[tool]
            else:
                continue
            self.session.open(call)
            if early := self._unclaimed.pop(call.id, None):
                self._result(call.id, early)

    def _user(self, record: Json) -> None:
        details = record.get("toolUseResult")
        details = details if isinstance(details, dict) else {}
        for block in _blocks(record, "tool_result"):
            call_id = string(block["tool_use_id"])
            result = _result_in(block, details, denied=bool(record.get("toolDenialKind")))
            if not self.session.has_seen(call_id):
                self._unclaimed[call_id] = result
                if len(self._unclaimed) > MAX_OPEN_CALLS:
                    del self._unclaimed[next(iter(self._unclaimed))]
                self._news_of_background_command(details.get("task") or details)
            self._result(call_id, result)
        self._words(record, texts(record["message"]["content"]))

    def _result(self, call_id: str, result: Json) -> None:
        if result["is_error"]:
            self._error(call_id, result["text"], denied=result["denied"])
        elif call := self.session.calls.get(call_id):
            if call.command and result["process"]:
                call.runs_on(str(result["process"]))
            else:
                call.output = result["text"]
                self.session.close(call, result["exit_code"])

    def _error(self, call_id: str, text: str, *, denied: bool) -> None:
        session = self.session
        call = session.calls.get(call_id)
        exited = _EXIT_CODE.match(text)
        output = text[exited.end() :] if exited else text
        by_user = text.startswith(_REJECTION)
        interrupted = output.startswith(_INTERRUPTION)
        if call is None:
            pass  # another tool's, though the user may still have had something to say
        elif by_user or denied or text.startswith(_DENIALS):
            session.close(call, rejected=True)
        elif not call.command or text.startswith("<tool_use_error>"):
            session.refuse(call)
        else:
            call.output, call.cancelled = output, interrupted
            session.close(call, int(exited[1]) if exited else None)
        if by_user or interrupted:
            session.interrupted = True
        if by_user:
            self._reason_for_rejecting(call_id, text)

    def _reason_for_rejecting(self, call_id: str, text: str) -> None:
        reason = text.partition(_REASON_STARTS)[2].partition(_REASON_ENDS)[0].strip()
        if not reason:
            return
        # One answer can reject several parallel calls.
        if reason != self._last_reason and self.session.is_new(("reason", call_id)):
            self.session.prompt(f"{call_id}:reason", reason)
        self.session.interrupted = False
        self._last_reason = reason

    def _news_of_background_command(self, task: Json) -> None:
        process = isinstance(task, dict) and (task.get("task_id") or task.get("shellId"))
        if not process or not (call := self.session.running(process)):
            return
        if "output" in task:  # all of it so far, where older builds give only what is new
            call.output = ""
        call.runs_on(call.process, task.get("output") or _streams(task))
        call.cancelled = task.get("status") == "killed"
        if task.get("exitCode") is not None:
            self.session.close(call, task["exitCode"])

    def _notification(self, text: str) -> None:
        task, exited = _TASK_ID.search(text), _TASK_EXIT_CODE.search(text)
        if task and exited and (call := self.session.running(task[1])):
            self.session.close(call, int(exited[1]))

    def _typed_mid_turn(self, record: Json, queued: Json) -> None:
        by_host = queued.get("commandMode", "prompt") != "prompt" or queued.get("isMeta")
        said = {**record, "origin": queued.get("origin"), "isMeta": by_host}
        self._words(said, texts(queued["prompt"]))

    def _words(self, record: Json, blocks: list[str]) -> None:
        session = self.session
        own = []
        for block in map(str.strip, blocks):
            if block.startswith(_INTERRUPTION):
                session.interrupted = True
                block = block.partition("]")[2]
            if block.startswith("<task-notification>"):
                self._notification(block)
            if not block.startswith(_HOST_OPENINGS):
                own.append(_ARGUMENT_TAGS.sub("", _without(_HOST_TAGS, block)).strip())
        text = "\n".join(filter(None, own))
        if not text or not _is_from_user(record):
            return
        # A fork gives its copies new uuids and names the old. Compaction does not name them.
        prompt_id = string((record.get("forkedFrom") or {}).get("messageUuid") or record["uuid"])
        if session.is_new((record.get("parentUuid"), session.time, hash(text))):
            session.prompt(prompt_id, text)
        else:
            session.skipped["repeated records"] += 1


def _blocks(record: Json, kind: str) -> list[Json]:
    content = record["message"]["content"]
    return [] if isinstance(content, str) else [b for b in content if b.get("type") == kind]


def _result_in(block: Json, details: Json, *, denied: bool) -> Json:
    """What matters of a result, small enough to keep until its call turns up."""
    text = _without(_REMINDER_TAG, "\n".join(texts(block.get("content"))))
    if details.get("persistedOutputPath") and not block.get("is_error"):  # only a preview
        text = _streams(details) or text
    announced = _BACKGROUND.match(text)
    # The host passes some non-zero codes as successes, such as grep's for no match.
    unknown = details.get("interrupted") or details.get("returnCodeInterpretation")
    return {
        "text": shortened(text),
        "is_error": block.get("is_error"),
        "denied": denied,
        "process": details.get("backgroundTaskId") or (announced and announced[1]),
        "exit_code": None if unknown else 0,
    }


def _is_from_user(record: Json) -> bool:
    origin = (record.get("origin") or {}).get("kind", "human")
    return origin == "human" and not any(record.get(flag) for flag in _HOST_FLAGS)


def _streams(details: Json) -> str:
    return "\n".join(filter(None, [details.get("stdout"), details.get("stderr")]))


def _without(tags: re.Pattern[str], text: str) -> str:
    """The text without these elements. A tag that is never closed was only being mentioned."""
    kept, unclosed, position = [], set(), 0
    for tag in tags.finditer(text):
        if tag.start() < position or tag[1] in unclosed:
            continue
        closing = f"</{tag[1]}>"
        end = text.find(closing, tag.end())
        if end < 0:
            unclosed.add(tag[1])  # searching again for each one would take quadratic time
            continue
        kept.append(text[position : tag.start()])
        position = end + len(closing)
    return "".join([*kept, text[position:]])
