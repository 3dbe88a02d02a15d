"""The commands of `tenure knowledge` that are about sources and search."""

import typer

from tenure.cli.knowledge import adding, catalog, finding

app = typer.Typer()
for part in (adding, finding, catalog):
    app.add_typer(part.app)
