"""What the hook makes of the odder payloads. Their way to the service is tested elsewhere."""

import json
import os
import subprocess
import threading
import time

import pytest

from tenure.hook import commits, hosts
from tenure.hook.hosts import copilot_cli
from tests.hook.agents import ClaudeCode, Codex, CopilotCli, Cursor, GeminiCli, OpenCode, git


def step(agent, event, tool, arguments, **fields):
    call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": "call"}
    return hosts.load(agent.name).read(
        agent.envelope(event) | call | fields, os.environ["TENURE_HOME"]
    )


def result(step):
    [event] = step.events
    return event["data"]["exit_code"], event["data"]["output"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Output: (empty)\nProcess Group PGID: 7", (0, "")),
        ("Output: Exit Code: 9\nfine\nProcess Group PGID: 7", (0, "Exit Code: 9\nfine")),
        ("Output: a\nExit Code: 9\nExit Code: 2", (2, "a\nExit Code: 9")),
        ([{"text": "Output: a"}, "Exit Code: 3"], (3, "a")),
        ({"text": "Output: a\nSignal: 9\nProcess Group PGID: 7"}, (None, "a")),
        ("Command: make\nOutput: a\nError: (none)\nExit Code: 0\nSignal: (none)", (0, "a")),
        ("Command was cancelled by user.", (None, "Command was cancelled by user.")),
    ],
)
def test_geminis_exit_code_is_read_from_the_end(content, expected, repo):
    shell, response = ("run_shell_command", {"command": "make"}), {"llmContent": content}
    assert result(step(GeminiCli(repo), "AfterTool", *shell, tool_response=response)) == expected


@pytest.mark.parametrize(
    ("event", "fields", "expected"),
    [
        ("postToolUse", {"tool_output": '{"stdout": "a", "exitCode": 4}'}, (4, "a")),
        ("postToolUse", {"tool_output": "plain words"}, (None, "plain words")),
        ("postToolUseFailure", {"error_message": "a", "failure_type": "timeout"}, (None, "a")),
        ("postToolUseFailure", {"error_message": "a", "is_interrupt": True}, (None, "a")),
    ],
)
def test_cursor_reports_a_failure_only_when_the_command_failed(event, fields, expected, repo):
    assert result(step(Cursor(repo), event, "Shell", {"command": "make"}, **fields)) == expected


def test_a_command_that_cursor_denied_is_rejected_and_asks_nothing(repo):
    denied = {"error_message": "Denied", "failure_type": "permission_denied"}
    denial = step(Cursor(repo), "postToolUseFailure", "Shell", {"command": "make"}, **denied)
    assert (denial.events[0]["data"]["rejected"], denial.questions) == (True, [])


def test_what_has_not_happened_gives_no_event(repo):
    claude, make = ClaudeCode(repo), {"command": "make"}
    patch = {"command": "*** Begin Patch\n*** Update File: a.py\n*** End Patch"}
    steps = [
        step(claude, "PostToolUseFailure", "Bash", make, error="Stopped", is_interrupt=True),
        step(claude, "PermissionRequest", "Bash", make),
        step(Codex(repo), "PostToolUse", "apply_patch", patch, tool_response="No such lines"),
    ]
    assert [(each.events, each.questions) for each in steps] == [([], [])] * len(steps)


def copilot(repo, tool, arguments, text=None, **fields):
    result = {} if text is None else {"toolResult": {"textResultForLlm": text}}
    call = {"toolName": tool, "toolArgs": arguments, **result, **fields}
    return step(CopilotCli(repo), "postToolUse", None, None, **call)


def opencode(repo, tool, arguments, **state):
    part = {"id": "prt_1", "tool": tool, "state": {"input": arguments, **state}}
    return step(OpenCode(repo), "tool", None, None, part=part)


def test_a_command_that_has_not_finished_has_no_result_in_any_host(repo):
    make, later = {"command": "make test"}, {"command": "make test", "is_background": True}

    def gemini(arguments, text):
        response = {"tool_response": {"llmContent": text}}
        return step(GeminiCli(repo), "AfterTool", "run_shell_command", arguments, **response)

    timeout = {"error_message": "3 passed", "failure_type": "timeout"}
    steps = [
        step(
            ClaudeCode(repo), "PostToolUse", "Bash", make, tool_response={"backgroundTaskId": "b"}
        ),
        step(ClaudeCode(repo), "PostToolUse", "Bash", make, tool_response={"interrupted": True}),
        gemini(later, "Command is running in background. PID: 7. Initial output:\n3 passed"),
        gemini(later, "Command moved to background (PID: 7). Output hidden."),
        gemini(make, "Command was automatically cancelled. Below is the output:\n3 passed"),
        copilot(repo, "bash", make, "<command started in background with shellId: 2>"),
        copilot(repo, "bash", make, "3 passed\n<command with shellId: 2 is still running.>"),
        opencode(
            repo, "bash", make, status="completed", output="3 passed", metadata={"exit": None}
        ),
        opencode(repo, "bash", make, status="error", error="Tool execution aborted"),
        step(Cursor(repo), "postToolUse", "Shell", later, tool_output='{"exitCode": 0}'),
        step(Cursor(repo), "postToolUseFailure", "Shell", make, **timeout),
    ]
    results = [
        (e["data"]["exit_code"], e["data"].get("unfinished")) for s in steps for e in s.events
    ]
    assert results == [(None, True)] * len(steps)


def test_other_calls_and_failed_ones_are_reported_without_what_an_edit_would_have_written(repo):
    edit, lost = {"file_path": "/a.py", "new_string": "private"}, "No match"
    failed = {"llmContent": "", "error": {"message": lost}}
    refused = {"isError": True, "content": [{"type": "text", "text": lost}]}
    failures = [
        step(ClaudeCode(repo), "PostToolUseFailure", "Edit", edit, error=lost),
        step(
            Codex(repo), "PostToolUse", "mcp__a__b", {"file_path": "/a.py"}, tool_response=refused
        ),
        step(GeminiCli(repo), "AfterTool", "replace", edit, tool_response=failed),
        copilot(repo, "edit", json.dumps(edit), error=lost),
        opencode(repo, "edit", edit, status="error", error=lost),
        step(Cursor(repo), "postToolUseFailure", "Edit", edit, error_message=lost),
    ]
    find = {"query": "rates"}
    others = [
        step(ClaudeCode(repo), "PostToolUse", "find", find, tool_response=[]),
        step(Codex(repo), "PostToolUse", "find", find, tool_response={}),
        step(GeminiCli(repo), "AfterTool", "find", find, tool_response={"llmContent": "None"}),
        copilot(repo, "find", find, "None"),
        opencode(repo, "find", find, status="completed"),
        step(Cursor(repo), "postToolUse", "find", find, tool_output="{}"),
    ]
    for steps, expected in ((failures, ({"file_path": "/a.py"}, lost)), (others, (find, None))):
        for each in steps:
            [event] = each.events
            assert event["type"] == "tenure.tool.called"
            assert (event["data"]["input"], event["data"].get("error")) == expected


def test_each_file_of_a_patch_is_asked_about(repo):
    patch = {"command": "*** Update File: a.py\n*** Update File: b.py\n"}
    asked = step(Codex(repo), "PostToolUse", "apply_patch", patch, tool_response="Success.")
    assert [body["path"] for _, body in asked.questions] == [f"{repo}/a.py", f"{repo}/b.py"]


def test_the_end_of_an_output_that_copilot_saved_is_read_and_no_other_file(repo, tmp_path):
    for name, is_read in (("1-copilot-tool-output-2-a.txt", True), ("private.txt", False)):
        (tmp_path / name).write_text("compiling\nfatal: no space\n")
        text = f"Output too large to read at once (30 KB). Saved to: {tmp_path / name}\ncompiling"
        ended = copilot(repo, "bash", {"command": "make"}, f"{text}\n<exited with exit code 2>")
        assert result(ended) == (2, "compiling\nfatal: no space" if is_read else text)


def test_the_end_of_copilots_session_waits_for_its_transcript_but_not_for_ever(
    repo, tmp_path, monkeypatch
):
    def end(timestamp):
        fields = {"reason": "complete", "timestamp": timestamp, "transcriptPath": str(file)}
        assert step(CopilotCli(repo), "sessionEnd", None, None, **fields).transcripts == [str(file)]

    def record(timestamp):
        data = {"hookType": "sessionEnd", "input": {"timestamp": timestamp}}
        return json.dumps({"type": "hook.start", "data": data}, separators=(",", ":")) + "\n"

    (file := tmp_path / "events.jsonl").write_text(record(100))  # from before it was resumed
    end(200)
    monkeypatch.setattr(copilot_cli, "FLUSH_SECONDS", 60)
    threading.Timer(0.2, file.write_text, [record(100) + record(300)]).start()
    end(300)
    assert record(300) in file.read_text()


def test_geminis_prompt_is_only_what_the_person_typed(repo):
    files = "--- Content from referenced files ---\nContent from @a.py:\nx = 1"
    prompt = f"<hook_context>Advice</hook_context>\n\nMend @a.py\n{files}"
    prompted = step(GeminiCli(repo), "BeforeAgent", None, None, prompt=prompt)
    assert [event["data"]["text"] for event in prompted.events] == ["Mend @a.py"]
    assert [body.get("text") for _, body in prompted.questions] == [None, "Mend @a.py"]


def test_a_commit_is_found_where_git_keeps_reftables(tmp_path):
    try:
        git(tmp_path, "init", "--ref-format=reftable")
    except subprocess.CalledProcessError:  # Before 2.45, git answers the same from plain files.
        git(tmp_path, "init")
        (tmp_path / ".git/reftable").mkdir()
    git(tmp_path, "commit", "--allow-empty", "-qm", "Fix")
    made = commits.commit_made("git commit -qm Fix", 0, "", str(tmp_path))
    assert made == git(tmp_path, "rev-parse", "HEAD")

    git(tmp_path, "checkout", "-b", "next")
    assert commits.commit_made("git commit -qm Fix | tail", 0, "", str(tmp_path)) is None


@pytest.mark.parametrize(
    ("command", "exit_code", "output", "age", "made"),
    [
        ("git commit -qm Fix", 0, "", commits.RECENT_SECONDS - 5, True),
        ("git commit -qm Fix | tail", 0, "", commits.RECENT_SECONDS + 5, False),
        ("git -c core.editor=true commit -q", None, "", 0, True),
        ("git commit -m Fix && make test", 2, "[main {short}] Fix\nError", 900, True),
        ("git commit -m Fix", 1, "The hook refused.", 0, False),
        ("git commit -m Fix", None, "nothing to commit, working tree clean", 0, False),
        ("git log --grep commit", 0, "{short} Fix", 0, False),
    ],
)
def test_a_command_is_credited_only_with_a_commit_that_it_made(
    command, exit_code, output, age, made, repo, tmp_path
):
    tree = tmp_path / "feature"
    git(repo, "worktree", "add", tree)
    git(tree, "commit", "--allow-empty", "-m", "Fix")
    head = git(tree, "rev-parse", "HEAD")
    os.utime(repo / ".git/worktrees/feature/logs/HEAD", (time.time() - age,) * 2)

    found = commits.commit_made(command, exit_code, output.format(short=head[:7]), str(tree))
    assert found == (head if made else None)
