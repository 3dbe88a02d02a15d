"""Knowledge: sources, pages and search, with their upkeep and evaluation."""

from tenure.db.migrate import run_scripts

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    run_scripts("0003_knowledge")
