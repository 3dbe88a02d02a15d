"""Recall's word index, and what closing a session needs."""

from tenure.db.migrate import run_script

revision = "0004"
down_revision = "0003"

# Words that say nothing about a task's subject. Postgres's stemmer drops the ordinary English ones.
FILLER = """use using used please make add fix change update need want like get let run code file
never always must also instead try new work help write first one would could"""

# The tokeniser lives here so that questions and patterns are split alike, by any writer.
WORDS = rf"""
CREATE FUNCTION search_terms(content text) RETURNS SETOF text LANGUAGE sql IMMUTABLE AS $$
    WITH runs AS (
        SELECT run[1] AS unspaced, left(run[2], 64) AS word FROM regexp_matches(content,
            '([\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+)|([0-9A-Za-z_\u00c0-\u1fff]+)', 'g') run
    ), words AS (
        -- An identifier is found whole and by its parts.
        SELECT word, array_remove(string_to_array(
            regexp_replace(word, '([a-z0-9])([A-Z])', '\1_\2', 'g'), '_'), '') AS parts
        FROM runs WHERE word IS NOT NULL
    )
    -- Chinese, Japanese and Korean words have no reliable edges, so each pair of characters is one.
    SELECT substr(unspaced, i, 2)
    FROM runs, generate_series(1, greatest(1, length(unspaced) - 1)) i WHERE unspaced IS NOT NULL
    UNION ALL
    SELECT lower(array_to_string(parts, '')) FROM words WHERE cardinality(parts) > 1
    UNION ALL
    SELECT stem FROM words, unnest(parts) part, unnest(ts_lexize('english_stem', part)) stem
    WHERE length(part) > 1 AND lower(part) <> ALL('{{{",".join(FILLER.split())}}}')
$$;

-- Only patterns that have no trigger are found by their words, and only while they are served.
CREATE TABLE pattern_terms (
    pattern_id uuid REFERENCES learned_patterns ON DELETE CASCADE,
    term       text,
    scope      text NOT NULL,
    count      integer NOT NULL,
    length     integer NOT NULL,
    PRIMARY KEY (pattern_id, term)
);
CREATE INDEX terms_shortest_first
    ON pattern_terms (scope, term, length, pattern_id) INCLUDE (count);

CREATE FUNCTION index_pattern() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM pattern_terms WHERE pattern_id = NEW.id;
    INSERT INTO pattern_terms
    SELECT NEW.id, term, coalesce(NEW.project_scope, ''), count(*), sum(count(*)) OVER ()
    FROM search_terms(NEW.pattern_signature || ' ' || array_to_string(NEW.keywords, ' ')) term
    WHERE NEW.status IN ('provisional', 'validated') GROUP BY term;
    RETURN NULL;
END $$;
CREATE TRIGGER index_pattern
    AFTER UPDATE OF status, pattern_signature, keywords, project_scope ON learned_patterns
    FOR EACH ROW WHEN (NEW.kind IN ('note', 'correction') OR NEW.trigger_key IS NULL)
    EXECUTE FUNCTION index_pattern();

CREATE INDEX patterns_for_a_start
    ON learned_patterns (coalesce(project_scope, ''), pinned DESC, recurrence_count DESC, id)
    WHERE status IN ('provisional', 'validated') AND (kind = 'command' OR pinned);
"""

SESSIONS = """
ALTER TABLE sessions
    -- Which host runs the agent, and where and when it last did something.
    ADD COLUMN source text,
    ADD COLUMN cwd text,
    ADD COLUMN active_at timestamptz,
    -- Worked out from its last test run when the session is closed.
    ADD COLUMN derived_outcome session_outcome,
    ADD COLUMN events_closed bigint NOT NULL DEFAULT 0;
CREATE INDEX sessions_to_close ON sessions (last_arrival_at) WHERE events_seen > events_closed;

-- What a session was told before this moment has left its context, and may be told again.
CREATE TABLE session_compactions (
    session_id   text PRIMARY KEY,
    compacted_at timestamptz NOT NULL
);

ALTER TABLE pattern_injections ADD COLUMN compiled_token_count integer;
"""


def upgrade() -> None:
    run_script(WORDS + SESSIONS)
