"""When a trial was paused, since sessions from then on could read the pattern in a file."""

from tenure.db.migrate import run_script

revision = "0012"
down_revision = "0011"

PAUSES = """
ALTER TABLE learned_patterns
    ADD COLUMN first_paused_at timestamptz,
    ADD COLUMN resumed_at      timestamptz;
COMMENT ON COLUMN learned_patterns.first_paused_at IS
    'When its trial was first paused. Sightings from then until resumed_at are not independent.';
COMMENT ON COLUMN learned_patterns.resumed_at IS 'When its last pause ended. Null during one.';

CREATE FUNCTION time_pause() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.first_paused_at = coalesce(OLD.first_paused_at, now());
    NEW.resumed_at = CASE WHEN NEW.trial_paused_for IS NULL THEN now() END;
    RETURN NEW;
END $$;
CREATE TRIGGER time_pause BEFORE UPDATE OF trial_paused_for ON learned_patterns
    FOR EACH ROW WHEN (OLD.trial_paused_for IS DISTINCT FROM NEW.trial_paused_for)
    EXECUTE FUNCTION time_pause();

CREATE INDEX patterns_once_paused ON learned_patterns (coalesce(project_scope, ''))
    WHERE first_paused_at IS NOT NULL;
"""


def upgrade() -> None:
    run_script(PAUSES)
