"""Pages, their reviews and the jobs that write them."""

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    pass
