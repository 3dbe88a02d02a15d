"""Sources, their catalog and the search index."""

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    pass
