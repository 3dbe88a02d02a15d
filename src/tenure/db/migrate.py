"""Bring the schema up to date with Alembic: in one transaction, one process at a time."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

import asyncpg

from tenure.db import OUTAGES
from tenure.errors import TenureError

if TYPE_CHECKING:
    import sqlalchemy

_PACKAGE = Path(__file__).parents[1]
# Inside the package in a wheel, at the top level in a checkout.
SCRIPTS = next(
    p for p in (_PACKAGE / "migrations", _PACKAGE.parents[1] / "migrations") if p.is_dir()
)


async def migrate(url: str) -> None:
    known = sorted(path.name[:4] for path in SCRIPTS.glob("versions/[0-9]*.py"))
    current = await _current_revision(url)
    if current is not None and current not in known:
        raise TenureError(
            f"This database is at schema {current}, and this version of Tenure knows schemas up "
            f"to {known[-1]}. Upgrade Tenure; nothing was changed."
        )
    if current != known[-1]:
        await _upgrade(url)


def run_script(sql: str) -> None:
    """For migrations: run many statements at once, which SQLAlchemy on asyncpg cannot."""
    from alembic import op
    from sqlalchemy.util import await_only

    driver = op.get_bind().connection.driver_connection
    assert driver is not None
    await_only(driver.execute(sql))


async def _current_revision(url: str) -> str | None:
    try:
        conn = await asyncpg.connect(url, timeout=10)
    except (*OUTAGES, asyncpg.PostgresError, ValueError) as error:
        where = re.sub(r"(?<=://).*@|password=[^&]*", "", url)
        raise TenureError(f"Cannot connect to Postgres at {where}: {error!r}") from None
    try:
        revision: str | None = await conn.fetchval("SELECT version_num FROM tenure_schema")
        return revision
    except asyncpg.UndefinedTableError:
        if await conn.fetchval(
            "SELECT to_regclass('learned_patterns') IS NOT NULL"
            " AND to_regclass('tenure_schema') IS NULL"
        ):
            raise TenureError(
                "This database has another program's learned_patterns table. "
                "Give Tenure a database of its own."
            ) from None
        return None
    finally:
        await conn.close()


async def _upgrade(url: str) -> None:
    # Imported here because they are slow and large, and most starts have nothing to migrate.
    from alembic import command
    from alembic.config import Config
    from sqlalchemy.exc import DBAPIError
    from sqlalchemy.ext.asyncio import create_async_engine

    def apply(connection: "sqlalchemy.Connection") -> None:
        # Alembic takes no lock of its own, and simultaneous upgrades crash.
        connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('tenure migrations'))")
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(SCRIPTS).replace("%", "%%"))
        command.upgrade(config, "head")

    engine = create_async_engine(
        "postgresql+asyncpg://", async_creator=lambda: asyncpg.connect(url)
    )
    try:
        async with engine.begin() as connection:
            await connection.run_sync(apply)
    except (asyncpg.PostgresError, DBAPIError) as error:
        cause = str(error).partition("\n")[0]
        raise TenureError(f"Could not migrate the database, and changed nothing: {cause}") from None
    finally:
        await engine.dispose()
