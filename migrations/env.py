"""Alembic's entry point. `tenure.db.migrate` calls it with an open, locked transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="tenure_schema")
context.run_migrations()
