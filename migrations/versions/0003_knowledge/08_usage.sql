-- How knowledge is used.

CREATE TABLE knowledge_uses (
    id         uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    project    text,
    session_id text,
    token      text NOT NULL,
    question   text,
    hits       uuid[] NOT NULL DEFAULT '{}',
    opened     uuid[] NOT NULL DEFAULT '{}',
    used_at    timestamptz NOT NULL DEFAULT clock_timestamp(),
    rating     text CHECK (rating IN ('helped', 'partly', 'not_helped', 'honest_gap', 'unclear')),
    rated_by   text,
    reason     text NOT NULL DEFAULT '',
    failures   integer NOT NULL DEFAULT 0
);
CREATE INDEX uses_by_time ON knowledge_uses (used_at);
CREATE INDEX uses_by_asker ON knowledge_uses (token, coalesce(session_id, ''), used_at);
CREATE INDEX uses_by_session ON knowledge_uses (session_id) WHERE session_id IS NOT NULL;
COMMENT ON TABLE knowledge_uses IS
    'A search and what was opened from it, or a page that was opened by name. Expires with events.';
COMMENT ON COLUMN knowledge_uses.token IS 'The name of the token that asked.';
COMMENT ON COLUMN knowledge_uses.question IS 'Redacted. Null if nothing was searched for.';
COMMENT ON COLUMN knowledge_uses.hits IS 'The pages and sources that were found, best first.';
COMMENT ON COLUMN knowledge_uses.reason IS 'The judge''s, for its rating.';
COMMENT ON COLUMN knowledge_uses.failures IS 'The judge''s useless answers about it.';
