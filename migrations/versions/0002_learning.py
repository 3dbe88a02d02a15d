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
    response    text NOT NULL,
    reach       text NOT NULL,
    subject     text NOT NULL,
    seen_at     timestamptz NOT NULL,
    recorded_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- False when the session had been given the pattern, and so proves nothing about it.
    independent boolean NOT NULL,
    PRIMARY KEY (session_id, pattern_id)
);
CREATE INDEX sightings_by_trigger ON sightings (project, trigger_key, seen_at DESC, session_id);
CREATE INDEX sightings_by_pattern ON sightings (pattern_id, seen_at DESC, session_id);
"""

RETIREMENT = """
-- What a session did in a project, whether or not it showed a pattern.
CREATE TABLE session_traces (
    session_id  text,
    project     text,
    -- The files that it edited, each with the key of the first event that did.
    edited      jsonb NOT NULL,
    -- The commands that it never got to work, each with the signature of its error.
    broken      jsonb NOT NULL,
    seen_at     timestamptz NOT NULL,
    recorded_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (session_id, project)
);
CREATE INDEX traces_by_project ON session_traces (project, seen_at DESC, session_id);

-- When a command, program or file was last used, by event time.
CREATE TABLE subjects (
    project text,
    subject text,
    seen_at timestamptz NOT NULL,
    PRIMARY KEY (project, subject)
);

ALTER TABLE learned_patterns
    ADD COLUMN supersedes    uuid REFERENCES learned_patterns ON DELETE SET NULL,
    ADD COLUMN superseded_by uuid REFERENCES learned_patterns ON DELETE SET NULL,
    -- The event time of the last evidence that made it stale or superseded.
    ADD COLUMN retired_as_of timestamptz;

CREATE FUNCTION forget_successor() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.superseded_by = NULL;
    RETURN NEW;
END $$;
CREATE TRIGGER forget_successor BEFORE UPDATE OF status ON learned_patterns
    FOR EACH ROW WHEN (OLD.status = 'deprecated' AND NEW.status <> 'deprecated')
    EXECUTE FUNCTION forget_successor();
"""


def upgrade() -> None:
    run_script(SIGHTINGS + RETIREMENT)
