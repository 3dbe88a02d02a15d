-- Sources, and whether each is admitted.

CREATE TABLE sources (
    id           uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    project      text,
    name         text NOT NULL,
    title        text,
    text         text NOT NULL,
    kind         text NOT NULL CHECK (kind IN ('text', 'file', 'web', 'feed', 'session')),
    origin       text,
    author       text,
    published_at timestamptz,
    session_id   text,
    added_with   text NOT NULL,
    added_at     timestamptz NOT NULL DEFAULT clock_timestamp(),
    replaces     uuid UNIQUE REFERENCES sources,
    forgotten_at timestamptz
);
CREATE INDEX sources_by_name ON sources (coalesce(project, ''), name);
CREATE INDEX sources_by_session ON sources (session_id) WHERE session_id IS NOT NULL;
CREATE TRIGGER append_only BEFORE DELETE OR TRUNCATE ON sources
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();
COMMENT ON TABLE sources IS
    'Texts that pages are made from, redacted. A row never changes, except to be erased whole.';
COMMENT ON COLUMN sources.project IS 'Null means every project.';
COMMENT ON COLUMN sources.kind IS 'How it came. Those from a feed or a session need admission.';
COMMENT ON COLUMN sources.origin IS 'The address or file that it was read from.';
COMMENT ON COLUMN sources.added_with IS 'The name of the token that it came with.';
COMMENT ON COLUMN sources.replaces IS 'The earlier source of this name, which had another text.';
COMMENT ON COLUMN sources.forgotten_at IS 'When its content was erased.';

CREATE FUNCTION allow_only_erasing() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    erased sources = OLD;
BEGIN
    erased.name = '[forgotten]';
    erased.text = '';
    erased.title = NULL;
    erased.origin = NULL;
    erased.author = NULL;
    erased.forgotten_at = now();
    IF NEW IS DISTINCT FROM erased THEN
        RAISE check_violation USING MESSAGE = 'a source never changes',
            HINT = 'Add the new text under the same name.';
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER immutable BEFORE UPDATE ON sources
    FOR EACH ROW EXECUTE FUNCTION allow_only_erasing();

CREATE TABLE source_admissions (
    position   bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source_id  uuid NOT NULL REFERENCES sources,
    verdict    text NOT NULL CHECK (verdict IN ('admitted', 'rejected', 'queued')),
    reason     text NOT NULL,
    criteria   jsonb,
    model      text,
    actor      text CHECK (btrim(actor) <> ''),
    token      text,
    decided_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    CHECK (num_nonnulls(model, actor) = 1)
);
CREATE INDEX admissions_by_source ON source_admissions (source_id, position);
CREATE TRIGGER append_only BEFORE UPDATE OR TRUNCATE ON source_admissions
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();
COMMENT ON TABLE source_admissions IS
    'Verdicts on sources, by a model or a named person. The last one holds. Append-only.';
COMMENT ON COLUMN source_admissions.criteria IS 'The model''s answer on each of the five criteria.';
COMMENT ON COLUMN source_admissions.token IS 'The name of the token behind the actor.';

CREATE TABLE source_tasks (
    source_id uuid PRIMARY KEY REFERENCES sources,
    due_at    timestamptz NOT NULL DEFAULT clock_timestamp(),
    claim     uuid,
    failures  integer NOT NULL DEFAULT 0,
    trouble   text
);
CREATE INDEX tasks_by_due_time ON source_tasks (due_at);
COMMENT ON TABLE source_tasks IS 'Sources that the judge has yet to admit or to label.';
COMMENT ON COLUMN source_tasks.claim IS 'Identifies a worker''s turn. Only the latest may finish.';
COMMENT ON COLUMN source_tasks.trouble IS 'Why the last turn failed.';
