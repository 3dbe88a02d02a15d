-- Which sessions received which patterns.
--
-- Topics are not ordered against each other, so evidence may name a pattern that has not arrived
-- yet. That is why these tables have no foreign key to learned_patterns.

CREATE TABLE pattern_injections (
    injection_id         uuid PRIMARY KEY,
    session_id           text NOT NULL,
    pattern_ids          uuid[] NOT NULL,
    cohort               text NOT NULL DEFAULT 'treatment'
        CHECK (cohort IN ('treatment', 'control')),
    injected_at          timestamptz NOT NULL,
    compiled_token_count integer,
    -- Tells a client's own experiment from recall's.
    source               text
);
CREATE INDEX injections_by_session ON pattern_injections (session_id);
COMMENT ON TABLE pattern_injections IS 'Each time that patterns were put before an agent.';
COMMENT ON COLUMN pattern_injections.cohort IS
    'control, if the client''s own experiment gave the session nothing.';
COMMENT ON COLUMN pattern_injections.compiled_token_count IS 'What the patterns cost to read.';
COMMENT ON COLUMN pattern_injections.source IS 'Who chose them: tenure/recall, or a client.';

-- The primary key forbids counting a session twice for a pattern.
CREATE TABLE pattern_sessions (
    pattern_id    uuid,
    session_id    text,
    -- Where it was received. Null if the injection did not say.
    project       text,
    injected_at   timestamptz NOT NULL,
    recorded_at   timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- Copied from the session, so that reading a window is one short index scan.
    outcome       session_outcome,
    run_succeeded boolean NOT NULL DEFAULT false,
    PRIMARY KEY (session_id, pattern_id)
);
CREATE INDEX sessions_in_window_order
    ON pattern_sessions (pattern_id, (outcome IS NULL), injected_at DESC, recorded_at DESC);
CREATE INDEX measured_sessions ON pattern_sessions (pattern_id) WHERE run_succeeded;
COMMENT ON TABLE pattern_sessions IS
    'The unit of evidence: a session that received a pattern, counted once.';
COMMENT ON COLUMN pattern_sessions.outcome IS
    'The session''s best-founded outcome. Null while nothing has been reported.';
COMMENT ON COLUMN pattern_sessions.run_succeeded IS
    'A pipeline run for the session succeeded, which makes the pattern measured.';

CREATE TABLE pattern_violations (
    pattern_id  uuid,
    session_id  text,
    reported_at timestamptz NOT NULL,
    PRIMARY KEY (pattern_id, session_id)
);
COMMENT ON TABLE pattern_violations IS
    'Sessions that went against a pattern, were warned, and corrected it.';

CREATE VIEW pattern_measured_attributions AS
SELECT ps.pattern_id, ps.session_id, r.run_id, r.result AS run_result,
       CASE r.result WHEN 'success' THEN 'measured' ELSE 'observed' END AS evidence_tier,
       coalesce(r.completed_at, ps.injected_at) AS created_at
FROM pattern_sessions ps
LEFT JOIN session_runs r ON r.session_id = ps.session_id AND (r.project = ps.project) IS NOT FALSE
WHERE ps.outcome IN ('success', 'failed');
COMMENT ON VIEW pattern_measured_attributions IS
    'Each known outcome of a pattern''s sessions, with its pipeline run.';
