"""Which models compile, and how much they are given to read."""

from typing import NamedTuple

from pydantic import Field

from tenure import llm
from tenure.errors import Conflict
from tenure.settings import Environment


class PageSettings(Environment):
    # Of sources in one job, and as much again of existing pages: 30,000 tokens in all.
    compile_chars: int = Field(60_000, ge=1_000, le=2_000_000)


class Compiler(NamedTuple):
    writer: llm.Role
    reviewer: llm.Role
    chars: int


def load_compiler() -> Compiler | None:
    """None unless both roles have a model. Nothing is written that nobody could review."""
    settings = PageSettings.load()
    writer, reviewer = llm.role("writer"), llm.role("reviewer")
    return Compiler(writer, reviewer, settings.compile_chars) if writer and reviewer else None


def require_compiler() -> Compiler:
    if compiler := load_compiler():
        return compiler
    roles: tuple[llm.RoleName, ...] = ("writer", "reviewer")
    missing = [f"TENURE_{name.upper()}_MODEL" for name in roles if not llm.role(name)]
    raise Conflict(
        f"Compiling needs a writer and a reviewer. Set {' and '.join(missing)} for the service, "
        "with TENURE_LLM_URL and, if the server wants one, TENURE_LLM_API_KEY. Until then sources "
        "can be searched, and `tenure knowledge write` takes pages from people."
    )
