-- Randomised trials, and the guardrails' alerts.

-- Secret, so that no client can choose session ids to suit itself; stored, so all processes agree.
CREATE TABLE trial_key (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    secret   text NOT NULL
);
COMMENT ON TABLE trial_key IS 'The secret from which trial arms are drawn.';
INSERT INTO trial_key (secret) VALUES (gen_random_uuid()::text || gen_random_uuid());

-- The primary key forbids assigning a session twice, whichever trial is running.
CREATE TABLE trial_assignments (
    session_id      text,
    pattern_id      uuid REFERENCES learned_patterns ON DELETE CASCADE,
    trial_number    integer NOT NULL,
    project         text NOT NULL,
    withheld        boolean NOT NULL,
    probability     float8 NOT NULL CHECK (probability > 0 AND probability < 1),
    assigned_at     timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- Event times come from another clock, and cannot say what followed the assignment.
    arrival         bigint NOT NULL DEFAULT nextval('events_arrival_seq'),
    measure         text NOT NULL CHECK (measure IN ('cure', 'first_try', 'session')),
    failed_command  text,
    own_outcome     session_outcome,
    -- True for the measure 'session', and for a session that reported no commands to read.
    follows_session boolean NOT NULL,
    session_outcome session_outcome,
    outcome         text GENERATED ALWAYS AS (
        CASE WHEN follows_session AND session_outcome IN ('success', 'failed')
             THEN session_outcome ELSE own_outcome END) STORED,
    PRIMARY KEY (session_id, pattern_id)
);
CREATE INDEX assignments_by_trial
    ON trial_assignments (pattern_id, trial_number, probability) INCLUDE (withheld, outcome);
CREATE INDEX assignments_to_measure ON trial_assignments (session_id)
    WHERE own_outcome IS NULL AND NOT follows_session;
COMMENT ON TABLE trial_assignments IS 'Each session in a pattern''s trial, in either arm.';
COMMENT ON COLUMN trial_assignments.withheld IS 'The session went without the pattern.';
COMMENT ON COLUMN trial_assignments.probability IS 'The chance that it had of going without.';
COMMENT ON COLUMN trial_assignments.arrival IS 'Its place among events.arrival.';
COMMENT ON COLUMN trial_assignments.measure IS
    'What counts as success: cure, first_try or session.';
COMMENT ON COLUMN trial_assignments.failed_command IS
    'The failure that a fix was recalled for. Removed when the events expire.';
COMMENT ON COLUMN trial_assignments.own_outcome IS
    'The measure, as read from the session''s commands.';
COMMENT ON COLUMN trial_assignments.follows_session IS
    'The session''s outcome stands in for the measure.';
COMMENT ON COLUMN trial_assignments.outcome IS 'The one that the trial counts.';

-- Compaction empties it.
CREATE TABLE withheld_from_context (
    session_id text,
    pattern_id uuid,
    PRIMARY KEY (session_id, pattern_id)
);
COMMENT ON TABLE withheld_from_context IS
    'What a session would have in its context, had it been in the served arms.';

CREATE TABLE alerts (
    id         uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    pattern_id uuid NOT NULL REFERENCES learned_patterns ON DELETE CASCADE,
    project    text,
    kind       text NOT NULL,
    message    text NOT NULL,
    raised_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    cleared_at timestamptz
);
-- Forbids raising an alert again while its episode lasts.
CREATE UNIQUE INDEX one_alert_per_episode ON alerts (pattern_id, kind) WHERE cleared_at IS NULL;
COMMENT ON TABLE alerts IS 'What the guardrails found, once for each episode.';
COMMENT ON COLUMN alerts.cleared_at IS 'Null while the episode lasts.';
