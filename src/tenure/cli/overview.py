"""The first screen of `tenure --help`: the commands, grouped by what a person is trying to do."""

from typing import Any

from typer.core import TyperGroup

SECTIONS = {
    "Run it": {
        "serve": "Run the service; --demo plays a sample history",
        "service": "Keep it running through systemd or launchd",
        "console": "Print a link that signs you in to the console",
    },
    "Teach it": {
        "import": "Learn from agents' transcripts",
        "seed": "Propose patterns from AGENTS.md and declared scripts",
        "run": "Run a check here, and report its result",
        "report": "Report a pipeline's result",
    },
    "Give it to agents": {
        "connect": "Add the hook and MCP server to your agents",
        "disconnect": "Take them out again",
        "doctor": "Check the service and each agent's hook",
        "mcp": "Serve MCP on standard input and output",
        "export": "Write patterns for AGENTS.md, or everything as JSON",
    },
    "See and decide": {
        "patterns": "List, explain, add, approve and retire patterns",
        "knowledge": "Add sources, compile them into pages, and search",
        "impact": "Show which patterns help, and what they cost",
        "replay": "Show what would have been served in past sessions",
        "eval": "Measure search, recall, answers and the reviewer",
    },
    "Operate it": {
        "token": "Create, list and revoke access tokens",
        "dead-letters": "See and retry messages that could not be handled",
        "sql": "Open psql on the database",
        "backup": "Save the database to one file",
        "restore": "Load a backup into an empty database",
        "forget": "Erase a session or a project",
    },
}


class Overview(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), does) for name, does in commands.items()])
