"""Pages, their reviews and the jobs that write them."""

from tenure.db.migrate import run_script

revision = "0011"
down_revision = "0010"

JOBS = """
CREATE TABLE page_jobs (
    id            uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    project       text,
    kind          text NOT NULL CHECK (kind IN (
        'compile', 'fix', 'correct', 'write', 'restore', 'withdraw')),
    fix           jsonb,
    instructions  text NOT NULL DEFAULT '',
    source_ids    uuid[] NOT NULL DEFAULT '{}',
    state         text NOT NULL CHECK (state IN (
        'writing', 'reviewing', 'awaiting_approval', 'held', 'published', 'discarded')),
    reason        text NOT NULL DEFAULT '',
    draft_id      uuid,
    reworks       jsonb NOT NULL DEFAULT '{}',
    requested_by  text NOT NULL,
    claim         uuid,
    claimed_until timestamptz,
    failures      integer NOT NULL DEFAULT 0,
    due_at        timestamptz NOT NULL DEFAULT now(),
    created_at    timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX jobs_by_project ON page_jobs (coalesce(project, ''), created_at);
CREATE INDEX jobs_to_work ON page_jobs (created_at) WHERE state IN ('writing', 'reviewing');
CREATE INDEX jobs_by_source ON page_jobs USING gin (source_ids);
COMMENT ON TABLE page_jobs IS 'Changes to pages on their way through the gates.';
COMMENT ON COLUMN page_jobs.source_ids IS 'The sources whose key points the pages must cover.';
COMMENT ON COLUMN page_jobs.fix IS 'What a fix or a correction must put right, and from what.';
COMMENT ON COLUMN page_jobs.reason IS 'Why it is in this state, or what it waits for.';
COMMENT ON COLUMN page_jobs.draft_id IS 'Its latest draft.';
COMMENT ON COLUMN page_jobs.reworks IS 'The rounds of rework that each check has used.';
COMMENT ON COLUMN page_jobs.claim IS 'Identifies a worker''s turn. Only the latest may finish.';
COMMENT ON COLUMN page_jobs.failures IS 'Turns in a row that ended in a crash or a useless answer.';

CREATE TABLE page_job_steps (
    position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    job_id   uuid NOT NULL REFERENCES page_jobs,
    state    text NOT NULL,
    reason   text NOT NULL,
    actor    text,
    token    text,
    at       timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX steps_by_job ON page_job_steps (job_id, position);
COMMENT ON TABLE page_job_steps IS 'Each move of a job. Append-only, and free of page text.';
COMMENT ON COLUMN page_job_steps.actor IS 'The person who made the move, if one did.';
"""

DRAFTS = """
CREATE TABLE page_drafts (
    id             uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    job_id         uuid NOT NULL REFERENCES page_jobs,
    written_by     text NOT NULL,
    faults         integer NOT NULL,
    written_at     timestamptz NOT NULL DEFAULT clock_timestamp(),
    transaction_id xid8 NOT NULL DEFAULT pg_current_xact_id()
);
CREATE INDEX drafts_by_job ON page_drafts (job_id, written_at);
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
COMMENT ON TABLE page_texts IS
    'The pages of each draft, published or not. A row never changes; deleting it erases it.';
COMMENT ON COLUMN page_texts.source_ids IS 'The sources that its body cites.';
COMMENT ON COLUMN page_texts.links IS 'The names of the pages that its body links to.';
COMMENT ON COLUMN page_texts.withdrawn IS 'As a version, it takes the page away from readers.';
COMMENT ON COLUMN page_texts.base_version IS 'The version that it was written over, or 0.';

CREATE TABLE page_reviews (
    id          uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    draft_id    uuid NOT NULL UNIQUE REFERENCES page_drafts,
    model       text NOT NULL,
    passed      boolean NOT NULL,
    metrics     jsonb NOT NULL,
    reviewed_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    UNIQUE (id, draft_id),
    CONSTRAINT an_empty_review_does_not_pass
        CHECK (NOT passed OR coalesce((metrics ->> 'claims')::integer, 0) > 0)
);
COMMENT ON TABLE page_reviews IS
    'Gate 2''s verdicts: one to a draft, so that none is reviewed until it passes. Append-only.';

CREATE TABLE page_findings (
    draft_id uuid NOT NULL REFERENCES page_drafts,
    kind     text NOT NULL CHECK (kind IN ('checks', 'review')),
    findings jsonb NOT NULL,
    PRIMARY KEY (draft_id, kind)
);
COMMENT ON TABLE page_findings IS
    'What the gates said of a draft. It quotes pages and sources, so it can be deleted.';
"""

PUBLICATIONS = """
CREATE TABLE page_publications (
    draft_id       uuid PRIMARY KEY REFERENCES page_drafts,
    review_id      uuid,
    approved_by    text CHECK (approved_by ~ '\\S'),
    token          text,
    reason         text,
    published_at   timestamptz NOT NULL DEFAULT clock_timestamp(),
    transaction_id xid8 NOT NULL DEFAULT pg_current_xact_id(),
    FOREIGN KEY (review_id, draft_id) REFERENCES page_reviews (id, draft_id)
);
COMMENT ON TABLE page_publications IS
    'The audit: on whose word each draft was published. Append-only, and free of page text.';
COMMENT ON COLUMN page_publications.token IS 'The name of the token behind approved_by.';
COMMENT ON COLUMN page_publications.transaction_id IS 'Only this transaction may add its versions.';

CREATE TABLE page_versions (
    page_id  uuid NOT NULL,
    version  integer NOT NULL CHECK (version > 0),
    draft_id uuid NOT NULL REFERENCES page_publications,
    PRIMARY KEY (page_id, version),
    UNIQUE (draft_id, page_id)
);
COMMENT ON TABLE page_versions IS
    'Each version points at the very text, labels included, that was judged. Append-only.';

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

CREATE FUNCTION require_review_or_approval() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM page_drafts WHERE id = NEW.draft_id AND faults = 0) THEN
        RAISE check_violation USING MESSAGE = 'a draft that failed gate 1 cannot be published';
    END IF;
    IF NEW.approved_by IS NULL AND NOT EXISTS (
        SELECT FROM page_reviews WHERE id = NEW.review_id AND passed
    ) THEN
        RAISE check_violation USING
            MESSAGE = 'publishing needs a passing review or a named person''s approval';
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER earned BEFORE INSERT ON page_publications
    FOR EACH ROW EXECUTE FUNCTION require_review_or_approval();

CREATE FUNCTION require_publication() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (
        SELECT FROM page_publications p JOIN page_texts t USING (draft_id)
        WHERE draft_id = NEW.draft_id AND p.transaction_id = pg_current_xact_id()
          AND t.page_id = NEW.page_id AND t.base_version = NEW.version - 1
          AND t.base_version = (
              SELECT coalesce(max(version), 0) FROM page_versions WHERE page_id = NEW.page_id)
    ) THEN
        RAISE check_violation USING
            MESSAGE = 'a version needs its own audit row, and must follow its base version';
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER audited BEFORE INSERT ON page_versions
    FOR EACH ROW EXECUTE FUNCTION require_publication();
"""

_APPEND_ONLY = ("job_steps", "drafts", "reviews", "publications", "versions")
_ERASABLE = ("texts", "findings")
GUARDS = "".join(
    f"""
CREATE TRIGGER append_only BEFORE {changes} ON page_{table}
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();"""
    for tables, changes in (
        (_APPEND_ONLY, "UPDATE OR DELETE OR TRUNCATE"),
        (_ERASABLE, "UPDATE OR TRUNCATE"),
    )
    for table in tables
)

VIEWS = """
CREATE FUNCTION stale_sources(cited uuid[]) RETURNS uuid[] LANGUAGE sql STABLE AS $$
    SELECT ARRAY(
        SELECT s.id FROM sources s
        WHERE s.id = ANY(cited) AND NOT coalesce((
            SELECT id = ANY(cited) AND added_at >= s.added_at FROM source_overview latest
            WHERE (coalesce(latest.project, ''), latest.name) = (coalesce(s.project, ''), s.name)
              AND admission = 'admitted'
            ORDER BY added_at DESC LIMIT 1), false))
$$;
COMMENT ON FUNCTION stale_sources IS
    'Those of a page''s sources that were rejected, or replaced by one that it does not cite.';

CREATE VIEW page_history AS
SELECT page_id AS id, t.project, name, version, title, t.kind, labels, body, t.source_ids, links,
       withdrawn, stale_sources(t.source_ids) AS stale_source_ids,
       stale_sources(t.source_ids) <> '{}' AS stale,
       version = (SELECT max(version) FROM page_versions WHERE page_id = v.page_id) AS is_current,
       v.draft_id, job_id, written_by, r.model AS reviewed_by, r.passed AS review_passed,
       approved_by, reason, published_at
FROM page_versions v
JOIN page_texts t USING (draft_id, page_id)
JOIN page_publications p USING (draft_id)
JOIN page_drafts d ON d.id = v.draft_id
LEFT JOIN page_reviews r ON r.id = p.review_id;
COMMENT ON VIEW page_history IS 'Every published version that has not been erased.';

CREATE VIEW published_pages AS
SELECT * FROM page_history WHERE is_current AND NOT withdrawn;
COMMENT ON VIEW published_pages IS 'What readers see: the current version of each page.';
"""


def upgrade() -> None:
    run_script(JOBS + DRAFTS + PUBLICATIONS + GUARDS + VIEWS)
