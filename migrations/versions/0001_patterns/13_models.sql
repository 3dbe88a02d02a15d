-- What models have cost, and which sessions one has read.

-- A row is written before its call, with the most that the call should cost, and corrected after.
CREATE TABLE llm_usage (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    day           date NOT NULL DEFAULT (now() AT TIME ZONE 'UTC')::date,
    role          text NOT NULL,
    model         text NOT NULL,
    subject       uuid,
    input_tokens  bigint NOT NULL CHECK (input_tokens >= 0),
    output_tokens bigint NOT NULL CHECK (output_tokens >= 0),
    reported      boolean NOT NULL DEFAULT false
);
CREATE INDEX usage_by_day ON llm_usage (day);
CREATE INDEX usage_by_subject ON llm_usage (subject) WHERE subject IS NOT NULL;
COMMENT ON TABLE llm_usage IS 'Tokens spent on each call to a model.';
COMMENT ON COLUMN llm_usage.subject IS 'The job or source that the call was for.';
COMMENT ON COLUMN llm_usage.reported IS
    'False while the counts are an estimate, and not the provider''s.';

-- The primary key forbids reflecting on a session twice.
CREATE TABLE reflections (
    session_id    text PRIMARY KEY,
    -- A lease instead of a lock, since a model takes minutes.
    claim         uuid NOT NULL,
    claimed_until timestamptz NOT NULL,
    failures      integer NOT NULL DEFAULT 0,
    finished_at   timestamptz,
    result        text,
    pattern_ids   uuid[] NOT NULL DEFAULT '{}'
);
COMMENT ON TABLE reflections IS 'The sessions that the reflector has read, or is reading.';
COMMENT ON COLUMN reflections.claim IS 'Identifies the worker''s turn. Only the latest may finish.';
COMMENT ON COLUMN reflections.failures IS
    'Times that the model refused, or gave an unreadable answer.';
COMMENT ON COLUMN reflections.pattern_ids IS 'What it suggested.';
