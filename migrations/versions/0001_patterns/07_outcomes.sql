-- How sessions went: by their own word, by pipelines and by reviews.

CREATE TABLE outcome_reports (
    session_id  text NOT NULL,
    outcome     session_outcome NOT NULL,
    reported_at timestamptz NOT NULL,
    project     text,
    UNIQUE (session_id, reported_at, outcome, project)
);
COMMENT ON TABLE outcome_reports IS 'Everything that sessions said about how they went.';

CREATE TABLE session_commits (
    session_id text,
    commit_sha text,
    PRIMARY KEY (session_id, commit_sha)
);
CREATE INDEX commits_by_sha ON session_commits (left(commit_sha, 7));
COMMENT ON TABLE session_commits IS
    'The commits that sessions made, by which runs and reviews find them.';

CREATE TABLE pipeline_runs (
    event_key    uuid PRIMARY KEY,
    run_id       text NOT NULL,
    result       text NOT NULL CHECK (result IN ('success', 'partial', 'failure')),
    session_id   text,
    commit_sha   text,
    project      text,
    completed_at timestamptz NOT NULL
);
CREATE INDEX runs_by_session ON pipeline_runs (session_id);
CREATE INDEX runs_by_commit ON pipeline_runs (left(commit_sha, 7));
COMMENT ON TABLE pipeline_runs IS 'Results of pipeline runs. Each names a session, or a commit.';

-- Git prints short hashes and pipelines report long ones, so either may be the other's prefix.
CREATE VIEW session_runs AS
SELECT session_id, event_key, run_id, result, completed_at, project
FROM pipeline_runs WHERE session_id IS NOT NULL
UNION ALL
SELECT c.session_id, r.event_key, r.run_id, r.result, r.completed_at, r.project
FROM session_commits c
JOIN pipeline_runs r ON left(r.commit_sha, 7) = left(c.commit_sha, 7)
    AND (starts_with(r.commit_sha, c.commit_sha) OR starts_with(c.commit_sha, r.commit_sha))
JOIN sessions s ON s.session_id = c.session_id AND (s.project = r.project) IS NOT FALSE
WHERE r.session_id IS DISTINCT FROM c.session_id;
COMMENT ON VIEW session_runs IS
    'Pipeline runs with their sessions, whether named or found by commit.';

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
COMMENT ON TABLE change_reviews IS
    'Whether people accepted a change. Each names a session, or a commit.';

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
COMMENT ON VIEW session_reviews IS 'Reviews with their sessions, whether named or found by commit.';

CREATE VIEW session_evidence AS
SELECT session_id, 'report' AS kind FROM outcome_reports WHERE outcome IN ('success', 'failed')
UNION ALL SELECT session_id, 'test run' FROM sessions WHERE derived_outcome IN ('success', 'failed')
UNION ALL SELECT session_id, 'pipeline' FROM session_runs WHERE result <> 'partial'
UNION ALL SELECT session_id, 'review' FROM session_reviews;
COMMENT ON VIEW session_evidence IS 'Each kind of thing that has said whether a session went well.';
