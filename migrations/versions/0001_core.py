"""Patterns, their audit, events and evidence."""

from tenure.db.migrate import run_script

revision = "0001"
down_revision = None

PATTERNS = """
CREATE TABLE domain_taxonomy (
    domain_id   text PRIMARY KEY CHECK (domain_id IN (
        'code_generation', 'code_review', 'debugging', 'testing', 'documentation', 'refactoring',
        'architecture', 'devops', 'data_analysis', 'general')),
    description text NOT NULL
);
INSERT INTO domain_taxonomy VALUES
    ('code_generation', 'Writing new code'),
    ('code_review', 'Linting, formatting and reviewing'),
    ('debugging', 'Getting past an error'),
    ('testing', 'Writing and running tests'),
    ('documentation', 'Writing for readers'),
    ('refactoring', 'Reshaping code that works'),
    ('architecture', 'How the parts fit together'),
    ('devops', 'Building, installing and deploying'),
    ('data_analysis', 'Working with data'),
    ('general', 'Everything else');

CREATE DOMAIN pattern_status AS text
    CHECK (VALUE IN ('candidate', 'provisional', 'validated', 'deprecated'));

CREATE FUNCTION tier_rank(tier text) RETURNS integer LANGUAGE sql IMMUTABLE
    RETURN array_position(ARRAY['unmeasured', 'observed', 'measured', 'verified'], tier);

CREATE TABLE learned_patterns (
    id                 uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    project_scope      text CHECK (project_scope <> ''),
    pattern_signature  text NOT NULL CHECK (pattern_signature <> ''),
    signature_hash     text NOT NULL,
    -- What makes two patterns the same one, however they are worded.
    identity           text NOT NULL DEFAULT gen_random_uuid(),
    -- What recall looks a learned pattern up by.
    trigger_key        text,
    kind               text NOT NULL DEFAULT 'note'
        CHECK (kind IN ('fix', 'command', 'companion', 'correction', 'gotcha', 'note')),
    category           text NOT NULL DEFAULT 'pattern' CHECK (category IN
        ('pattern', 'gotcha', 'architecture', 'convention', 'environment', 'preference')),
    origin             text NOT NULL DEFAULT 'suggested'
        CHECK (origin IN ('learned', 'proposed', 'suggested', 'person')),
    domain_id          text NOT NULL DEFAULT 'general' REFERENCES domain_taxonomy,
    keywords           text[] NOT NULL DEFAULT '{}',
    version            integer NOT NULL DEFAULT 1 CHECK (version >= 1),
    is_current         boolean NOT NULL DEFAULT true,

    -- Both bounds are needed: in Postgres NaN is greater than every number.
    confidence         float8 NOT NULL CHECK (confidence BETWEEN 0 AND 1),
    label_agreement    float8 CHECK (label_agreement BETWEEN 0 AND 1),
    cluster_cohesion   float8 CHECK (cluster_cohesion BETWEEN 0 AND 1),
    frequency_factor   float8 CHECK (frequency_factor BETWEEN 0 AND 1),
    source_session_ids text[] NOT NULL DEFAULT '{}',
    recurrence_count   integer NOT NULL DEFAULT 1 CHECK (recurrence_count >= 0),
    distinct_days_seen integer NOT NULL DEFAULT 1 CHECK (distinct_days_seen >= 0),

    evidence_tier      text NOT NULL DEFAULT 'unmeasured'
        CHECK (evidence_tier IN ('unmeasured', 'observed', 'measured', 'verified')),
    quality_score      float8 NOT NULL DEFAULT 0.5 CHECK (quality_score BETWEEN 0 AND 1),
    injection_count_rolling_20 integer NOT NULL DEFAULT 0,
    success_count_rolling_20   integer NOT NULL DEFAULT 0 CHECK (success_count_rolling_20 >= 0),
    failure_count_rolling_20   integer NOT NULL DEFAULT 0 CHECK (failure_count_rolling_20 >= 0),
    failure_streak             integer NOT NULL DEFAULT 0 CHECK (failure_streak >= 0),
    -- Set when a person re-enables it: sessions recorded earlier stay out of the window.
    window_started_at  timestamptz,

    status             pattern_status NOT NULL DEFAULT 'candidate',
    promoted_at        timestamptz,
    deprecated_at      timestamptz,
    deprecation_reason text,
    approved_by        text,
    pinned             boolean NOT NULL DEFAULT false,
    queued_for         text,

    first_seen_at      timestamptz NOT NULL DEFAULT now(),
    last_seen_at       timestamptz NOT NULL DEFAULT now(),
    created_at         timestamptz NOT NULL DEFAULT now(),
    updated_at         timestamptz NOT NULL DEFAULT now(),

    CONSTRAINT window_adds_up CHECK (
        success_count_rolling_20 + failure_count_rolling_20 <= injection_count_rolling_20
        AND injection_count_rolling_20 <= 20)
);
-- Forbids learning a pattern twice, which is also what keeps a deprecated one from returning.
CREATE UNIQUE INDEX one_pattern_per_identity
    ON learned_patterns (coalesce(project_scope, ''), identity) WHERE is_current;
CREATE INDEX patterns_in_serving_order
    ON learned_patterns (coalesce(project_scope, ''), status DESC, confidence DESC, id)
    WHERE status IN ('provisional', 'validated');
CREATE INDEX patterns_by_trigger ON learned_patterns (project_scope, trigger_key)
    WHERE trigger_key IS NOT NULL;
CREATE INDEX patterns_in_queue ON learned_patterns (created_at) WHERE queued_for IS NOT NULL;

CREATE FUNCTION guard_pattern() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'INSERT' AND (NEW.status, NEW.evidence_tier) <> ('candidate', 'unmeasured') THEN
        RAISE check_violation USING MESSAGE = 'a pattern is born candidate and unmeasured';
    ELSIF TG_OP = 'UPDATE' AND tier_rank(NEW.evidence_tier) < tier_rank(OLD.evidence_tier) THEN
        RAISE check_violation USING MESSAGE = 'an evidence tier cannot fall';
    END IF;
    NEW.signature_hash = encode(sha256(convert_to(NEW.pattern_signature, 'UTF8')), 'hex');
    NEW.updated_at = now();
    RETURN NEW;
END $$;
CREATE TRIGGER guard_pattern BEFORE INSERT OR UPDATE ON learned_patterns
    FOR EACH ROW EXECUTE FUNCTION guard_pattern();
"""

AUDIT = """
CREATE TABLE pattern_lifecycle_transitions (
    id                 uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    request_id         uuid NOT NULL DEFAULT gen_random_uuid(),
    pattern_id         uuid NOT NULL REFERENCES learned_patterns,
    from_status        pattern_status NOT NULL,
    to_status          pattern_status NOT NULL CHECK (to_status <> from_status),
    transition_trigger text NOT NULL,
    actor              text,
    reason             text,
    gate_snapshot      jsonb NOT NULL DEFAULT '{}',
    transition_at      timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- Ties the row to its status change, so that an old row cannot vouch for a new change.
    transaction_id     xid8 NOT NULL DEFAULT pg_current_xact_id(),
    UNIQUE (pattern_id, request_id)
);

CREATE FUNCTION require_audit() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (
        SELECT FROM pattern_lifecycle_transitions
        WHERE (pattern_id, from_status, to_status) = (NEW.id, OLD.status, NEW.status)
          AND transaction_id = pg_current_xact_id()
    ) THEN
        RAISE check_violation USING
            MESSAGE = format('pattern %s changed status without an audit row', NEW.id),
            HINT = 'To stop serving a pattern, insert a row into pattern_disable_events.';
    END IF;
    RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER require_audit AFTER UPDATE ON learned_patterns
    DEFERRABLE INITIALLY DEFERRED
    FOR EACH ROW WHEN (OLD.status <> NEW.status) EXECUTE FUNCTION require_audit();

CREATE TABLE pattern_disable_events (
    id            uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    event_id      uuid NOT NULL UNIQUE DEFAULT gen_random_uuid(),
    event_type    text NOT NULL DEFAULT 'disabled'
        CHECK (event_type IN ('disabled', 're_enabled')),
    pattern_id    uuid REFERENCES learned_patterns,
    pattern_class text,
    reason        text NOT NULL CHECK (btrim(reason) <> ''),
    actor         text NOT NULL CHECK (btrim(actor) <> ''),
    event_at      timestamptz NOT NULL DEFAULT now(),
    created_at    timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- The last row written wins whatever its dates say, so a disable always takes effect.
    position      bigint GENERATED ALWAYS AS IDENTITY,
    target        text GENERATED ALWAYS AS
        (coalesce(pattern_id::text, lower(btrim(pattern_class)))) STORED,
    CONSTRAINT names_a_pattern_or_a_class CHECK (target IS NOT NULL)
);
CREATE INDEX disables_by_target ON pattern_disable_events (target, position);

-- A typo in a kill switch must not pass in silence.
CREATE FUNCTION warn_of_empty_class() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM learned_patterns WHERE NEW.target IN (kind, domain_id)) THEN
        RAISE WARNING 'no pattern has the kind or domain "%"', NEW.target;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER warn_of_empty_class AFTER INSERT ON pattern_disable_events
    FOR EACH ROW WHEN (NEW.pattern_id IS NULL) EXECUTE FUNCTION warn_of_empty_class();

-- A plain view, so there is nothing to refresh.
CREATE VIEW disabled_patterns_current AS
SELECT * FROM pattern_disable_events d
WHERE event_type = 'disabled' AND NOT EXISTS (
    SELECT FROM pattern_disable_events later
    WHERE later.target = d.target AND later.position > d.position);

CREATE FUNCTION refuse_rewrite() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE check_violation USING MESSAGE = format('%s is append-only', TG_TABLE_NAME);
END $$;
-- Statement triggers, because row triggers let TRUNCATE through.
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON pattern_lifecycle_transitions
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON pattern_disable_events
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();
"""

EVENTS = """
CREATE TABLE events (
    -- A hash of source and id. It forbids handling an event twice.
    key         uuid PRIMARY KEY,
    arrival     bigint GENERATED ALWAYS AS IDENTITY,
    source      text NOT NULL,
    event_id    text NOT NULL,
    type        text NOT NULL,
    session_id  text,
    project     text,
    occurred_at timestamptz NOT NULL,
    received_at timestamptz NOT NULL DEFAULT now(),
    data        jsonb NOT NULL
);
CREATE INDEX events_by_session ON events (session_id, occurred_at, arrival);

CREATE TABLE sessions (
    session_id      text PRIMARY KEY,
    project         text,
    events_seen     bigint NOT NULL DEFAULT 0,
    events_learned  bigint NOT NULL DEFAULT 0,
    last_arrival_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX sessions_to_learn ON sessions (last_arrival_at) WHERE events_seen > events_learned;

CREATE TABLE dead_letters (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- A hash of the payload and its sender: a message that is sent again is kept once.
    digest      uuid NOT NULL UNIQUE,
    payload     text NOT NULL,
    reason      text NOT NULL,
    sender      jsonb NOT NULL,
    origin      text NOT NULL,
    received_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE api_tokens (
    name       text PRIMARY KEY,
    token_hash text NOT NULL UNIQUE,
    scopes     text[] NOT NULL CHECK (scopes <@ ARRAY['read', 'agent', 'pipeline', 'admin']),
    -- Null means every project.
    projects   text[],
    rate_limit integer CHECK (rate_limit > 0),
    created_at timestamptz NOT NULL DEFAULT now(),
    revoked_at timestamptz
);
"""

# Topics are not ordered against each other, so evidence may name a pattern that has not arrived
# yet. That is why these tables have no foreign key to learned_patterns.
EVIDENCE = """
CREATE DOMAIN session_outcome AS text
    CHECK (VALUE IN ('success', 'failed', 'abandoned', 'unknown'));

CREATE TABLE pattern_injections (
    injection_id uuid PRIMARY KEY,
    session_id   text NOT NULL,
    pattern_ids  uuid[] NOT NULL,
    cohort       text NOT NULL DEFAULT 'treatment' CHECK (cohort IN ('treatment', 'control')),
    injected_at  timestamptz NOT NULL
);
CREATE INDEX injections_by_session ON pattern_injections (session_id);

CREATE TABLE outcome_reports (
    session_id  text NOT NULL,
    outcome     session_outcome NOT NULL,
    reported_at timestamptz NOT NULL,
    project     text,
    UNIQUE (session_id, reported_at, outcome, project)
);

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

CREATE TABLE session_commits (
    session_id text,
    commit_sha text,
    PRIMARY KEY (session_id, commit_sha)
);
CREATE INDEX commits_by_sha ON session_commits (left(commit_sha, 7));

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

-- The unit of evidence. The primary key forbids counting a session twice for a pattern.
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

CREATE TABLE pattern_violations (
    pattern_id  uuid,
    session_id  text,
    reported_at timestamptz NOT NULL,
    PRIMARY KEY (pattern_id, session_id)
);

CREATE VIEW pattern_measured_attributions AS
SELECT ps.pattern_id, ps.session_id, r.run_id, r.result AS run_result,
       CASE r.result WHEN 'success' THEN 'measured' ELSE 'observed' END AS evidence_tier,
       coalesce(r.completed_at, ps.injected_at) AS created_at
FROM pattern_sessions ps
LEFT JOIN session_runs r ON r.session_id = ps.session_id AND (r.project = ps.project) IS NOT FALSE
WHERE ps.outcome IN ('success', 'failed');
"""


def upgrade() -> None:
    run_script(PATTERNS + AUDIT + EVENTS + EVIDENCE)
