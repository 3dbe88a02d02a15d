-- Recall's word index, and what it knows of a session's context.

-- The tokeniser lives here so that questions and patterns are split alike, by any writer. Its last
-- line drops words that say nothing about a task's subject. The stemmer drops the ordinary ones.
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
    WHERE length(part) > 1 AND lower(part) <> ALL('{use,using,used,please,make,add,fix,change,update,need,want,like,get,let,run,code,file,never,always,must,also,instead,try,new,work,help,write,first,one,would,could}')
$$;

-- Only patterns that have no trigger are found by their words.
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
COMMENT ON TABLE pattern_terms IS
    'Recall''s word index of the served patterns. A trigger keeps it.';
COMMENT ON COLUMN pattern_terms.scope IS 'The project, or empty for a global pattern.';
COMMENT ON COLUMN pattern_terms.count IS 'Times that the term occurs in the pattern.';
COMMENT ON COLUMN pattern_terms.length IS 'Terms in the whole pattern.';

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

CREATE TABLE session_compactions (
    session_id   text PRIMARY KEY,
    compacted_at timestamptz NOT NULL
);
COMMENT ON TABLE session_compactions IS
    'When a session''s context was last compacted, so it may be told things again.';
