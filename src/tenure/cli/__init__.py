"""The `tenure` command. Each command parses, calls the API and prints.

Only the named command's module is loaded. This one stays light, since the processes that a command
spawns load it too.
"""

import atexit
import gc
import sys
from importlib import import_module

from tenure.core.errors import TenureError

# About as many as the service's imports make.
OBJECTS_BETWEEN_COLLECTIONS = 200_000


def __getattr__(name: str) -> object:
    """`app` is the Typer application."""
    if name != "app":
        raise AttributeError(f"module {__name__} has no attribute {name}")
    return import_module("tenure.cli.commands").app


def main() -> None:
    # Imports make objects that live to the end. Searching them for cycles, then and on the way
    # out, would be a third of a short command's time.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # httpx loads its own command, with Rich, Click and Pygments, unless that cannot be imported.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    from tenure.cli.commands import app

    try:
        app(prog_name="tenure")
    except TenureError as error:
        sys.exit(f"tenure: {error}")
