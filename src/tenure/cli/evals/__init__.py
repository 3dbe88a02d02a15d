"""`tenure eval`."""

import typer

from tenure.cli.evals import bank, runs, scoring

app = typer.Typer(
    help="Measure search, recall, answers, tool use and the reviewer.", no_args_is_help=True
)
app.add_typer(bank.app)
app.add_typer(scoring.app)
app.add_typer(runs.app)
