"""The agents that Tenure can connect to: where each keeps its settings, and what to ask it for."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from tenure.errors import TenureError


@dataclass(frozen=True)
class Agent:
    name: str
    title: str
    program: str
    usual_folder: str
    hooks_name: str
    # Each event, with the tools that it is limited to. None comes before a tool: hosts read the
    # reply to those as a permission.
    events: dict[str, str | None]
    moved_by: str = ""  # the variable that names another folder
    # The file for MCP servers or, where the agent's own command has to write it, that command.
    mcp_name: str = ""
    mcp_command: str = ""
    next_step: str = ""

    @property
    def folder(self) -> Path:
        return Path(os.environ.get(self.moved_by) or Path.home() / self.usual_folder)

    @property
    def hooks_path(self) -> Path:
        return self.folder / self.hooks_name

    @property
    def is_installed(self) -> bool:
        return self.folder.is_dir() or shutil.which(self.program) is not None


AGENTS = [
    Agent(
        name="claude-code",
        title="Claude Code",
        program="claude",
        usual_folder=".claude",
        moved_by="CLAUDE_CONFIG_DIR",
        hooks_name="settings.json",
        events={
            "SessionStart": None,
            "UserPromptSubmit": None,
            "PostToolUse": "Bash|Read|Edit|MultiEdit|Write|NotebookEdit",
            "PostToolUseFailure": "Bash",
            "Stop": None,
            "SubagentStop": None,
            "SessionEnd": None,
        },
        # Its MCP servers are in a state file that every running session rewrites.
        mcp_command="claude mcp {verb} --scope user tenure",
    ),
    Agent(
        name="codex",
        title="Codex",
        program="codex",
        usual_folder=".codex",
        moved_by="CODEX_HOME",
        hooks_name="hooks.json",
        events={
            "SessionStart": None,
            "UserPromptSubmit": None,
            "PostToolUse": "Bash|apply_patch",
            "Stop": None,
            "SubagentStop": None,
            "SessionEnd": None,
        },
        # Its MCP servers are in TOML, whose comments a rewrite would lose.
        mcp_command="codex mcp {verb} tenure",
        next_step="Codex skips a new or changed hook until you approve it: type /hooks in Codex.",
    ),
    Agent(
        name="gemini-cli",
        title="Gemini CLI",
        program="gemini",
        usual_folder=".gemini",
        hooks_name="settings.json",
        events={
            "SessionStart": None,
            "BeforeAgent": None,
            "AfterTool": "^(run_shell_command|read_file|write_file|replace)$",
            "AfterAgent": None,
            "SessionEnd": None,
        },
        mcp_name="settings.json",
    ),
    Agent(
        name="cursor",
        title="Cursor",
        program="cursor",
        usual_folder=".cursor",
        hooks_name="hooks.json",
        events={
            "sessionStart": None,
            "beforeSubmitPrompt": None,
            "postToolUse": "Shell|Read|Write|Edit|StrReplace",
            "postToolUseFailure": "Shell|Write|Edit|StrReplace",
            "stop": None,
            "sessionEnd": None,
        },
        mcp_name="mcp.json",
    ),
]
NAMES = ", ".join(agent.name for agent in AGENTS)


def named(names: list[str]) -> list[Agent]:
    known = {agent.name: agent for agent in AGENTS}
    if unknown := [name for name in names if name.lower() not in known]:
        raise TenureError(f"{unknown[0]!r} is not a known agent. Choose from {NAMES}.")
    return [known[name] for name in dict.fromkeys(map(str.lower, names))]


def installed() -> list[Agent]:
    return [agent for agent in AGENTS if agent.is_installed]
