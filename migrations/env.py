"""Alembic's entry point. `tenure.db.migrate` calls it with an open, locked transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="tenure_schema")
context.run_migrations()

# So that the read-only role reaches whatever a migration has added. On a managed server the owner
# may not be allowed to create roles, and Tenure itself needs none.
context.execute(
    """
    DO $$ BEGIN
        PERFORM grant_reading();
    EXCEPTION WHEN insufficient_privilege THEN NULL;
    END $$
    """
)
