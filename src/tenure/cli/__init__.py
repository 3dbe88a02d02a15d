"""The `tenure` command. Each command parses, calls the API and prints.

Modules here import the rest of Tenure inside their functions, so that `--help` is quick.
"""

import atexit
import gc
import sys
from typing import Annotated

import typer

from tenure.cli import (
    connect,
    console,
    daemon,
    database,
    dead_letters,
    doctor,
    evals,
    export,
    forget,
    impact,
    importing,
    knowledge,
    mcp,
    patterns,
    pipelines,
    replay,
    seed,
    serve,
    tokens,
)
from tenure.cli.overview import EVAL, KNOWLEDGE, TENURE, grouped
from tenure.errors import TenureError

# About as many as the service's imports make.
OBJECTS_BETWEEN_COLLECTIONS = 200_000

app = typer.Typer(
    cls=grouped(TENURE),
    help="Memory that coding agents have to earn.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("serve")(serve.serve)
app.command("import")(importing.import_transcripts)
app.command("replay")(replay.replay)
app.command("seed")(seed.seed)
app.command("connect")(connect.connect)
app.command("disconnect")(connect.disconnect)
app.command("doctor")(doctor.doctor)
app.command("mcp")(mcp.mcp)
app.command("run", context_settings={"allow_interspersed_args": False})(pipelines.run)
app.command("report")(pipelines.report)
app.command("impact")(impact.impact)
app.command("console")(console.console)
app.command("export")(export.export)
app.command("backup")(database.backup)
app.command("restore")(database.restore)
app.command("sql", context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(
    database.sql
)
app.command("forget")(forget.forget)
app.add_typer(patterns.app, name="patterns")
app.add_typer(knowledge.app, name="knowledge", cls=grouped(KNOWLEDGE))
app.add_typer(evals.app, name="eval", cls=grouped(EVAL))
app.add_typer(tokens.app, name="token")
app.add_typer(dead_letters.app, name="dead-letters")
app.add_typer(daemon.app, name="service")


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


def main() -> None:
    # Imports make objects that live to the end. Searching them for cycles, then and on the way
    # out, would be a third of a short command's time.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    try:
        app(prog_name="tenure")
    except TenureError as error:
        sys.exit(f"tenure: {error}")
