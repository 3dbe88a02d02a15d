"""The record of decisions that change no status, and the indexes that the console reads."""

from tenure.db.migrate import run_script

revision = "0007"
down_revision = "0006"

ACTIONS = """
CREATE TABLE operator_actions (
    id         uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    action     text NOT NULL,
    -- The name that the person stated, and that of the token which proved their right.
    actor      text NOT NULL CHECK (btrim(actor) <> ''),
    token      text,
    reason     text NOT NULL CHECK (btrim(reason) <> ''),
    pattern_id uuid REFERENCES learned_patterns,
    -- Ids and numbers only: these rows can never be erased.
    detail     jsonb NOT NULL DEFAULT '{}',
    acted_at   timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX actions_by_pattern ON operator_actions (pattern_id);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON operator_actions
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();
"""

INDEXES = """
CREATE INDEX patterns_in_inventory_order ON learned_patterns (
    array_position('{validated,provisional,candidate}'::text[], status::text),
    confidence DESC, recurrence_count DESC, id);
CREATE INDEX events_by_receipt ON events (received_at);
"""


def upgrade() -> None:
    run_script(ACTIONS + INDEXES)
