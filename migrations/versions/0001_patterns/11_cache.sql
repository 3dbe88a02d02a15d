-- A number that tells any process whether the lists that it has cached still hold.

-- A sequence would not do: it moves before its transaction commits, and in another order. A single
-- row would make writers wait for each other, outside the order of locks that prevents deadlocks.
CREATE TABLE serving_changes (
    id      uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    changes bigint NOT NULL DEFAULT 1
);
COMMENT ON TABLE serving_changes IS
    'The sum of its rows rises with each commit that changes what is served. A writer counts on '
    'any row that is free, so there are as many rows as there have been writers at once.';

-- With its owner's rights, so that the right to insert a disable is all that an operator needs.
CREATE FUNCTION count_serving_change() RETURNS void LANGUAGE plpgsql
SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    free uuid;
BEGIN
    -- At a stricter level, a row that another has counted on since we began would abort us.
    IF current_setting('transaction_isolation') = 'read committed' THEN
        SELECT id INTO free FROM serving_changes LIMIT 1 FOR UPDATE SKIP LOCKED;
    END IF;
    IF free IS NULL THEN
        INSERT INTO serving_changes DEFAULT VALUES;
    ELSE
        UPDATE serving_changes SET changes = changes + 1 WHERE id = free;
    END IF;
END $$;

-- Once for each transaction. The setting ends with it, or with a savepoint that is rolled back.
CREATE FUNCTION note_serving_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('tenure.serving_changed', true) IS DISTINCT FROM 'yes' THEN
        PERFORM count_serving_change(), set_config('tenure.serving_changed', 'yes', true);
    END IF;
    RETURN NULL;
END $$;
-- Every column that decides whether, where and in which words a pattern is listed. Not its scores.
CREATE TRIGGER serving_changed AFTER UPDATE ON learned_patterns FOR EACH ROW
    WHEN ((OLD.status IN ('provisional', 'validated') OR NEW.status IN ('provisional', 'validated'))
      AND (OLD.status, OLD.is_current, OLD.project_scope, OLD.pattern_signature, OLD.version,
           OLD.kind, OLD.category, OLD.domain_id, OLD.keywords, OLD.confidence, OLD.evidence_tier,
           OLD.approved_by, OLD.pinned, OLD.supersedes, OLD.superseded_by)
          IS DISTINCT FROM
          (NEW.status, NEW.is_current, NEW.project_scope, NEW.pattern_signature, NEW.version,
           NEW.kind, NEW.category, NEW.domain_id, NEW.keywords, NEW.confidence, NEW.evidence_tier,
           NEW.approved_by, NEW.pinned, NEW.supersedes, NEW.superseded_by))
    EXECUTE FUNCTION note_serving_change();
CREATE TRIGGER serving_changed AFTER INSERT ON pattern_disable_events
    FOR EACH STATEMENT EXECUTE FUNCTION note_serving_change();
