"""Every command, under its name."""

from collections.abc import Iterator, Mapping
from functools import cache
from pkgutil import resolve_name
from typing import Annotated, Any

import typer

from tenure.cli.overview import TENURE, EvalCommands, Grouped, KnowledgeCommands

# Each is a function or a group, under `tenure.cli`.
COMMANDS = {
    "serve": "admin.serve:serve",
    "import": "history.importing:import_transcripts",
    "checkup": "checkup.command:checkup",
    "index": "index.command:index",
    "remember": "patterns.remember:remember",
    "review": "patterns.review:review",
    "replay": "history.replay.command:replay",
    "seed": "history.seed.command:seed",
    "connect": "setup.connect:connect",
    "disconnect": "setup.connect:disconnect",
    "status": "setup.status:status",
    "doctor": "setup.doctor:doctor",
    "mcp": "setup.mcp:mcp",
    "run": "patterns.pipelines:run",
    "report": "patterns.pipelines:report",
    "impact": "patterns.impact:impact",
    "console": "admin.console:console",
    "export": "patterns.export:export",
    "backup": "admin.database:backup",
    "restore": "admin.database:restore",
    "migrate": "admin.database:migrate",
    "sql": "admin.database:sql",
    "forget": "admin.forget:forget",
    "patterns": "patterns.commands:app",
    "knowledge": "knowledge:app",
    "eval": "evals:app",
    "projects": "admin.projects:app",
    "token": "admin.tokens:app",
    "dead-letters": "admin.dead_letters:app",
    "service": "setup.service:app",
}
_OPTIONS: dict[str, dict[str, Any]] = {
    "run": {"context_settings": {"allow_interspersed_args": False}},
    "sql": {"context_settings": {"allow_extra_args": True, "ignore_unknown_options": True}},
    "knowledge": {"cls": KnowledgeCommands},
    "eval": {"cls": EvalCommands},
}


@cache
def _load(name: str) -> Any:
    found = resolve_name(f"tenure.cli.{COMMANDS[name]}")
    parent = typer.Typer(add_completion=False, rich_markup_mode=None)
    if isinstance(found, typer.Typer):
        parent.add_typer(found, name=name, **_OPTIONS.get(name, {}))
    else:
        parent.command(name, **_OPTIONS.get(name, {}))(found)
    return typer.main.get_group(parent).commands[name]


class _OnDemand(Mapping[str, Any]):
    def __getitem__(self, name: str) -> Any:
        return _load(name)

    def __iter__(self) -> Iterator[str]:
        return iter(COMMANDS)

    def __len__(self) -> int:
        return len(COMMANDS)


class _Commands(Grouped):
    """Loads a command when it is named. Listing them needs only the overview."""

    sections = TENURE

    def __init__(self, **options: Any) -> None:
        options["commands"] = _OnDemand()
        super().__init__(**options)


app = typer.Typer(
    cls=_Commands,
    help="Memory that coding agents have to earn.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"tenure {version('tenure')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass
