-- Drafts, and what the two gates made of them.

CREATE TABLE page_drafts (
    id             uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    job_id         uuid NOT NULL REFERENCES page_jobs,
    written_by     text NOT NULL,
    faults         integer NOT NULL,
    written_at     timestamptz NOT NULL DEFAULT clock_timestamp(),
    transaction_id xid8 NOT NULL DEFAULT pg_current_xact_id()
);
CREATE INDEX drafts_by_job ON page_drafts (job_id, written_at);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON page_drafts
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();
COMMENT ON TABLE page_drafts IS 'Each attempt at a job. Append-only.';
COMMENT ON COLUMN page_drafts.written_by IS 'A model or a person.';
COMMENT ON COLUMN page_drafts.faults IS 'How many errors gate 1 found.';
COMMENT ON COLUMN page_drafts.transaction_id IS 'Only this transaction may add its pages.';

CREATE TABLE page_texts (
    draft_id     uuid NOT NULL REFERENCES page_drafts,
    project      text,
    name         text NOT NULL,
    page_id      uuid NOT NULL
        GENERATED ALWAYS AS (md5(coalesce(project, '') || ' ' || name)::uuid) STORED,
    title        text NOT NULL,
    kind         text NOT NULL CHECK (kind IN ('source', 'concept', 'entity', 'topic')),
    labels       text[] NOT NULL,
    body         text NOT NULL,
    source_ids   uuid[] NOT NULL,
    links        text[] NOT NULL,
    withdrawn    boolean NOT NULL,
    base_version integer NOT NULL,
    PRIMARY KEY (draft_id, page_id)
);
CREATE INDEX texts_by_name ON page_texts (coalesce(project, ''), name);
CREATE INDEX texts_by_page ON page_texts (page_id);
CREATE INDEX texts_by_source ON page_texts USING gin (source_ids);
CREATE TRIGGER append_only BEFORE UPDATE OR TRUNCATE ON page_texts
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();
COMMENT ON TABLE page_texts IS
    'The pages of each draft, published or not. A row never changes; deleting it erases it.';
COMMENT ON COLUMN page_texts.source_ids IS 'The sources that its body cites.';
COMMENT ON COLUMN page_texts.links IS 'The names of the pages that its body links to.';
COMMENT ON COLUMN page_texts.withdrawn IS 'As a version, it takes the page away from readers.';
COMMENT ON COLUMN page_texts.base_version IS 'The version that it was written over, or 0.';

CREATE FUNCTION require_open_draft() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (
        SELECT FROM page_drafts d
        WHERE id = NEW.draft_id AND transaction_id = pg_current_xact_id()
          AND NOT EXISTS (SELECT FROM page_reviews WHERE draft_id = d.id)
          AND NOT EXISTS (SELECT FROM page_publications WHERE draft_id = d.id)
    ) THEN
        RAISE check_violation USING MESSAGE = 'no page can be added to a finished draft';
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER open_draft BEFORE INSERT ON page_texts
    FOR EACH ROW EXECUTE FUNCTION require_open_draft();

CREATE TABLE page_reviews (
    id          uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    draft_id    uuid NOT NULL UNIQUE REFERENCES page_drafts,
    model       text NOT NULL,
    passed      boolean NOT NULL,
    metrics     jsonb NOT NULL,
    reviewed_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    reviewer    uuid,
    UNIQUE (id, draft_id),
    CONSTRAINT an_empty_review_does_not_pass
        CHECK (NOT passed OR coalesce((metrics ->> 'claims')::integer, 0) > 0)
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON page_reviews
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();
COMMENT ON TABLE page_reviews IS
    'Gate 2''s verdicts: one to a draft, so that none is reviewed until it passes. Append-only.';
COMMENT ON COLUMN page_reviews.reviewer IS 'Exactly which reviewer: see reviewer_calibrations.';

CREATE TABLE page_findings (
    draft_id uuid NOT NULL REFERENCES page_drafts,
    kind     text NOT NULL CHECK (kind IN ('checks', 'review')),
    findings jsonb NOT NULL,
    PRIMARY KEY (draft_id, kind)
);
CREATE TRIGGER append_only BEFORE UPDATE OR TRUNCATE ON page_findings
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();
COMMENT ON TABLE page_findings IS
    'What the gates said of a draft. It quotes pages and sources, so it can be deleted.';
