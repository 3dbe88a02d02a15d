-- The patterns themselves, and what holds for every one of them.

CREATE TABLE learned_patterns (
    id                 uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    project_scope      text CHECK (project_scope <> ''),
    pattern_signature  text NOT NULL CHECK (pattern_signature <> ''),
    signature_hash     text NOT NULL,
    identity           text NOT NULL DEFAULT gen_random_uuid(),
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

    supersedes         uuid REFERENCES learned_patterns ON DELETE SET NULL,
    superseded_by      uuid REFERENCES learned_patterns ON DELETE SET NULL,
    retired_as_of      timestamptz,

    -- A trial starts afresh on verification, and when a person re-enables the pattern.
    trial_number       integer NOT NULL DEFAULT 1,
    -- Re-enabling clears it.
    trial_result       jsonb,
    trial_paused_for   text,
    on_trial           boolean NOT NULL DEFAULT false,

    proposed_by        text,
    proposed_from      text,
    proposed_with      text,

    first_paused_at    timestamptz,
    resumed_at         timestamptz,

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
CREATE INDEX patterns_for_a_start
    ON learned_patterns (coalesce(project_scope, ''), pinned DESC, recurrence_count DESC, id)
    WHERE status IN ('provisional', 'validated') AND (kind = 'command' OR pinned);
CREATE INDEX patterns_in_inventory_order ON learned_patterns (
    array_position('{validated,provisional,candidate}'::text[], status::text),
    confidence DESC, recurrence_count DESC, id);
CREATE INDEX patterns_once_paused ON learned_patterns (coalesce(project_scope, ''))
    WHERE first_paused_at IS NOT NULL;
COMMENT ON TABLE learned_patterns IS
    'Every pattern, in any status. pattern_overview is easier to read.';
COMMENT ON COLUMN learned_patterns.project_scope IS
    'The project that it is for. Null means every project.';
COMMENT ON COLUMN learned_patterns.pattern_signature IS 'The advice, as an agent reads it.';
COMMENT ON COLUMN learned_patterns.signature_hash IS 'SHA-256 of the advice.';
COMMENT ON COLUMN learned_patterns.identity IS
    'What makes two patterns the same one, however they are worded.';
COMMENT ON COLUMN learned_patterns.trigger_key IS
    'What recall looks it up by: an error, a job or a file. Null: found by its words.';
COMMENT ON COLUMN learned_patterns.origin IS
    'learned, proposed by a pipeline, suggested by a model or another system, or person.';
COMMENT ON COLUMN learned_patterns.is_current IS
    'False for an imported old version or a forgotten pattern. Neither is ever served.';
COMMENT ON COLUMN learned_patterns.confidence IS
    '0.4 agreement + 0.3 cohesion + 0.3 frequency if learned; else as it was claimed.';
COMMENT ON COLUMN learned_patterns.label_agreement IS
    'The share of sessions with this trigger that had this same response.';
COMMENT ON COLUMN learned_patterns.cluster_cohesion IS 'How alike its sightings are, from 0 to 1.';
COMMENT ON COLUMN learned_patterns.frequency_factor IS 'Source sessions divided by 5, at most 1.';
COMMENT ON COLUMN learned_patterns.source_session_ids IS
    'Up to 20 of the sessions that it came from.';
COMMENT ON COLUMN learned_patterns.recurrence_count IS
    'Independent sessions that showed it, or times that it was proposed.';
COMMENT ON COLUMN learned_patterns.evidence_tier IS
    'What is known: unmeasured, observed, measured, verified. It only rises.';
COMMENT ON COLUMN learned_patterns.quality_score IS
    'The window''s success rate, or 0.5 before any outcome, less 0.01 a violation.';
COMMENT ON COLUMN learned_patterns.injection_count_rolling_20 IS
    'Sessions in its window: the last 20 that received it.';
COMMENT ON COLUMN learned_patterns.failure_streak IS
    'Failures in the window since the last success.';
COMMENT ON COLUMN learned_patterns.window_started_at IS
    'When a person re-enabled it. Earlier sessions stay out of the window.';
COMMENT ON COLUMN learned_patterns.status IS
    'Only provisional and validated are served. It cannot change without an audit row.';
COMMENT ON COLUMN learned_patterns.approved_by IS
    'The person who approved it. The default confidence floor then does not hide it.';
COMMENT ON COLUMN learned_patterns.pinned IS
    'Offered at every start of a session, and never withheld.';
COMMENT ON COLUMN learned_patterns.queued_for IS 'Why it waits for a person. Null if it does not.';
COMMENT ON COLUMN learned_patterns.retired_as_of IS
    'The event time of the last evidence that made it stale or superseded.';
COMMENT ON COLUMN learned_patterns.trial_number IS 'Goes up when its trial starts afresh.';
COMMENT ON COLUMN learned_patterns.trial_result IS
    'The last verdict that was acted on, with its counts.';
COMMENT ON COLUMN learned_patterns.trial_paused_for IS
    'Why its trial enrols no session. Null while it does.';
COMMENT ON COLUMN learned_patterns.on_trial IS
    'Whether its window holds an outcome from a session that a trial assigned.';
COMMENT ON COLUMN learned_patterns.proposed_by IS 'The actor that the proposal named.';
COMMENT ON COLUMN learned_patterns.proposed_from IS
    'What the proposal rested on. It may quote a session.';
COMMENT ON COLUMN learned_patterns.proposed_with IS
    'The name of the token that the proposal came with.';
COMMENT ON COLUMN learned_patterns.first_paused_at IS
    'When its trial was first paused. Sightings from then until resumed_at are not independent.';
COMMENT ON COLUMN learned_patterns.resumed_at IS 'When its last pause ended. Null during one.';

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

CREATE FUNCTION forget_successor() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.superseded_by = NULL;
    RETURN NEW;
END $$;
CREATE TRIGGER forget_successor BEFORE UPDATE OF status ON learned_patterns
    FOR EACH ROW WHEN (OLD.status = 'deprecated' AND NEW.status <> 'deprecated')
    EXECUTE FUNCTION forget_successor();

-- While a trial is paused, sessions can read the pattern in a file.
CREATE FUNCTION time_pause() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.first_paused_at = coalesce(OLD.first_paused_at, now());
    NEW.resumed_at = CASE WHEN NEW.trial_paused_for IS NULL THEN now() END;
    RETURN NEW;
END $$;
CREATE TRIGGER time_pause BEFORE UPDATE OF trial_paused_for ON learned_patterns
    FOR EACH ROW WHEN (OLD.trial_paused_for IS DISTINCT FROM NEW.trial_paused_for)
    EXECUTE FUNCTION time_pause();
