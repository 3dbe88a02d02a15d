"""What each session showed, from which learned patterns are scored."""

from tenure.db.migrate import run_script

revision = "0002"
down_revision = "0001"

SIGHTINGS = """
-- Lets a session that never falls quiet be learned from time to time all the same.
ALTER TABLE sessions ADD COLUMN learned_at timestamptz NOT NULL DEFAULT now();

-- The primary key forbids counting a session twice for a pattern.
CREATE TABLE sightings (
    session_id  text,
    pattern_id  uuid REFERENCES learned_patterns,
    project     text NOT NULL,
    trigger_key text NOT NULL,
    advice      text NOT NULL,
    form        text[] NOT NULL,
    keywords    text[] NOT NULL,
    event_keys  uuid[] NOT NULL,
    seen_at     timestamptz NOT NULL,
    -- False when the session had been given the pattern, and so proves nothing about it.
    independent boolean NOT NULL,
    PRIMARY KEY (session_id, pattern_id)
);
CREATE INDEX sightings_by_trigger ON sightings (project, trigger_key, seen_at DESC, session_id);
CREATE INDEX sightings_by_pattern ON sightings (pattern_id, seen_at DESC, session_id)
    WHERE independent;
"""


def upgrade() -> None:
    run_script(SIGHTINGS)
