"""`tenure knowledge`: sources, and the pages that are compiled from them."""

import typer

from tenure.cli.knowledge import pages, sources, upkeep

app = typer.Typer(help="Add sources, compile them into pages, and search.", no_args_is_help=True)
for part in (sources, pages, upkeep):
    app.add_typer(part.app)
