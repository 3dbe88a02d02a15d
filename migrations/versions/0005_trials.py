"""Randomised trials, reviews, and the guardrails' alerts."""

from tenure.db.migrate import run_script

revision = "0005"
down_revision = "0004"

TRIALS = """
-- Secret, so that no client can choose session ids to suit itself; stored, so all processes agree.
CREATE TABLE trial_key (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    secret   text NOT NULL
);
INSERT INTO trial_key (secret) VALUES (gen_random_uuid()::text || gen_random_uuid());

ALTER TABLE learned_patterns
    -- Goes up when a trial starts afresh: on verification, and when a person re-enables it.
    ADD COLUMN trial_number integer NOT NULL DEFAULT 1,
    -- The last verdict that was acted on, with its counts. Re-enabling clears it.
    ADD COLUMN trial_result jsonb,
    ADD COLUMN trial_paused_for text,
    -- Whether any outcome in its window is from a session that a trial assigned.
    ADD COLUMN on_trial boolean NOT NULL DEFAULT false;

-- Both arms. The primary key forbids assigning a session twice, whichever trial is running.
CREATE TABLE trial_assignments (
    session_id      text,
    pattern_id      uuid REFERENCES learned_patterns ON DELETE CASCADE,
    trial_number    integer NOT NULL,
    project         text NOT NULL,
    withheld        boolean NOT NULL,
    probability     float8 NOT NULL CHECK (probability > 0 AND probability < 1),
    assigned_at     timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- Its place among events.arrival. Event times come from another clock, and cannot tell it.
    arrival         bigint NOT NULL DEFAULT nextval('events_arrival_seq'),
    measure         text NOT NULL CHECK (measure IN ('cure', 'first_try', 'session')),
    failed_command  text,
    -- Read from the session's commands when it is closed.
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

-- What a session would have in its context, had it been in the served arms. Compaction empties it.
CREATE TABLE withheld_from_context (
    session_id text,
    pattern_id uuid,
    PRIMARY KEY (session_id, pattern_id)
);

-- Tells a client's own experiment from recall's.
ALTER TABLE pattern_injections ADD COLUMN source text;
"""

GUARDRAILS = """
CREATE TABLE change_reviews (
    event_key   uuid PRIMARY KEY,
    accepted    boolean NOT NULL,
    session_id  text,
    commit_sha  text,
    project     text,
    reviewed_at timestamptz NOT NULL
);
CREATE INDEX reviews_by_session ON change_reviews (session_id);
CREATE INDEX reviews_by_commit ON change_reviews (left(commit_sha, 7));

-- A review finds its session as a run does.
CREATE VIEW session_reviews AS
SELECT session_id, event_key, accepted, reviewed_at
FROM change_reviews WHERE session_id IS NOT NULL
UNION ALL
SELECT c.session_id, r.event_key, r.accepted, r.reviewed_at
FROM session_commits c
JOIN change_reviews r ON left(r.commit_sha, 7) = left(c.commit_sha, 7)
    AND (starts_with(r.commit_sha, c.commit_sha) OR starts_with(c.commit_sha, r.commit_sha))
JOIN sessions s ON s.session_id = c.session_id AND (s.project = r.project) IS NOT FALSE
WHERE r.session_id IS DISTINCT FROM c.session_id;

-- Each kind of thing that has said whether a session went well.
CREATE VIEW session_evidence AS
SELECT session_id, 'report' AS kind FROM outcome_reports WHERE outcome IN ('success', 'failed')
UNION ALL SELECT session_id, 'test run' FROM sessions WHERE derived_outcome IN ('success', 'failed')
UNION ALL SELECT session_id, 'pipeline' FROM session_runs WHERE result <> 'partial'
UNION ALL SELECT session_id, 'review' FROM session_reviews;

-- Worked out when the session is closed, so that a guardrail never reads events.
ALTER TABLE sessions
    ADD COLUMN commands_run integer,
    ADD COLUMN passed_by_editing_tests boolean NOT NULL DEFAULT false;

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
"""


def upgrade() -> None:
    run_script(TRIALS + GUARDRAILS)
