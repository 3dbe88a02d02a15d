-- What each session showed, from which learned patterns are scored and retired.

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
    independent boolean NOT NULL,
    PRIMARY KEY (session_id, pattern_id)
);
CREATE INDEX sightings_by_trigger ON sightings (project, trigger_key, seen_at DESC, session_id);
CREATE INDEX sightings_by_pattern ON sightings (pattern_id, seen_at DESC, session_id);
COMMENT ON TABLE sightings IS 'What each session showed. Learned patterns are scored from these.';
COMMENT ON COLUMN sightings.trigger_key IS 'The error, job or file that the session met.';
COMMENT ON COLUMN sightings.advice IS 'The pattern as this session would word it.';
COMMENT ON COLUMN sightings.form IS 'The detail that normalising removed, which cohesion compares.';
COMMENT ON COLUMN sightings.event_keys IS 'The events that showed it. They may have expired.';
COMMENT ON COLUMN sightings.response IS
    'What it did, normalised so that similar responses are equal.';
COMMENT ON COLUMN sightings.reach IS
    'For a command that does not do its whole job, which part it does.';
COMMENT ON COLUMN sightings.subject IS
    'The command, program or file whose absence would make the pattern stale.';
COMMENT ON COLUMN sightings.independent IS
    'False when the session had been given the pattern, and so proves nothing.';

CREATE TABLE session_traces (
    session_id  text,
    project     text,
    edited      jsonb NOT NULL,
    broken      jsonb NOT NULL,
    seen_at     timestamptz NOT NULL,
    recorded_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (session_id, project)
);
CREATE INDEX traces_by_project ON session_traces (project, seen_at DESC, session_id);
COMMENT ON TABLE session_traces IS
    'What a session did in a project, whether or not it showed a pattern.';
COMMENT ON COLUMN session_traces.edited IS
    'The files that it edited, each with the key of the first event that did.';
COMMENT ON COLUMN session_traces.broken IS
    'The commands that never passed, each with the signature of its error.';

CREATE TABLE subjects (
    project text,
    subject text,
    seen_at timestamptz NOT NULL,
    PRIMARY KEY (project, subject)
);
COMMENT ON TABLE subjects IS
    'When each command, program and file of a project was last used, by event time.';
