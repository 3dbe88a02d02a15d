"""Patterns: the events that they are learned from, their evidence, trials and audit."""

from tenure.db.migrate import run_scripts

revision = "0001"
down_revision = None


def upgrade() -> None:
    run_scripts("0001_patterns")
