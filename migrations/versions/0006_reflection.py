"""Who proposed a pattern, what models have cost, and which sessions one has read."""

from tenure.db.migrate import run_script

revision = "0006"
down_revision = "0005"

REFLECTION = """
ALTER TABLE learned_patterns ADD COLUMN proposed_by text, ADD COLUMN proposed_from text;

-- A row is written before its call, with the most that the call should cost, and corrected after.
CREATE TABLE llm_usage (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    day           date NOT NULL DEFAULT (now() AT TIME ZONE 'UTC')::date,
    role          text NOT NULL,
    model         text NOT NULL,
    subject       uuid,
    input_tokens  bigint NOT NULL CHECK (input_tokens >= 0),
    output_tokens bigint NOT NULL CHECK (output_tokens >= 0),
    -- False while the counts are our estimate and not the provider's.
    reported      boolean NOT NULL DEFAULT false
);
CREATE INDEX usage_by_day ON llm_usage (day);
CREATE INDEX usage_by_subject ON llm_usage (subject) WHERE subject IS NOT NULL;
COMMENT ON COLUMN llm_usage.subject IS 'The job or source that the call was for.';

-- The primary key forbids reflecting on a session twice.
CREATE TABLE reflections (
    session_id    text PRIMARY KEY,
    -- A lease instead of a lock, since a model takes minutes. Only the latest claim may finish.
    claim         uuid NOT NULL,
    claimed_until timestamptz NOT NULL,
    -- Times that the model refused this session, or answered with something unreadable.
    failures      integer NOT NULL DEFAULT 0,
    finished_at   timestamptz,
    result        text,
    pattern_ids   uuid[] NOT NULL DEFAULT '{}'
);
"""


def upgrade() -> None:
    run_script(REFLECTION)
