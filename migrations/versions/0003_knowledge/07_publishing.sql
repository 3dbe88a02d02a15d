-- How a draft becomes a version that readers see.

CREATE TABLE page_publications (
    draft_id       uuid PRIMARY KEY REFERENCES page_drafts,
    review_id      uuid,
    approved_by    text CHECK (approved_by ~ '\S'),
    token          text,
    reason         text,
    published_at   timestamptz NOT NULL DEFAULT clock_timestamp(),
    transaction_id xid8 NOT NULL DEFAULT pg_current_xact_id(),
    FOREIGN KEY (review_id, draft_id) REFERENCES page_reviews (id, draft_id)
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON page_publications
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();
COMMENT ON TABLE page_publications IS
    'The audit: on whose word each draft was published. Append-only, and free of page text.';
COMMENT ON COLUMN page_publications.token IS 'The name of the token behind approved_by.';
COMMENT ON COLUMN page_publications.transaction_id IS 'Only this transaction may add its versions.';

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

CREATE FUNCTION require_calibration() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT is_calibrated((SELECT reviewer FROM page_reviews WHERE id = NEW.review_id)) THEN
        RAISE check_violation USING
            MESSAGE = 'a reviewer that has not passed calibration cannot publish without a person';
    END IF;
    RETURN NEW;
END $$;
-- Triggers fire by name. This follows `earned`, which has the better words for a missing review.
CREATE TRIGGER trusted BEFORE INSERT ON page_publications
    FOR EACH ROW WHEN (NEW.approved_by IS NULL) EXECUTE FUNCTION require_calibration();

CREATE TABLE page_versions (
    page_id  uuid NOT NULL,
    version  integer NOT NULL CHECK (version > 0),
    draft_id uuid NOT NULL REFERENCES page_publications,
    PRIMARY KEY (page_id, version),
    UNIQUE (draft_id, page_id)
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON page_versions
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();
COMMENT ON TABLE page_versions IS
    'Each version points at the very text, labels included, that was judged. Append-only.';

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
