"""Dispatch: memories for orchestrators, and warnings to agents."""

from tenure.db.migrate import run_scripts

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    run_scripts("0002_dispatch")
