-- Labels and categories of sources.

CREATE TABLE categories (
    id          uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    project     text,
    domain      text NOT NULL REFERENCES domain_taxonomy,
    name        text NOT NULL,
    scope_note  text NOT NULL,
    drafted_at  timestamptz NOT NULL DEFAULT now(),
    agreement   float8,
    sorted_with integer NOT NULL DEFAULT 0,
    resort_at   timestamptz NOT NULL DEFAULT now()
);
COMMENT ON TABLE categories IS 'Subdivisions of a domain that the judge drafted for a project.';
COMMENT ON COLUMN categories.agreement IS 'How far a blind second sorting agreed with the first.';
COMMENT ON COLUMN categories.sorted_with IS 'The works that it had at that second sorting.';
COMMENT ON COLUMN categories.resort_at IS 'No worker begins a second sorting before this.';

CREATE TABLE category_decisions (
    category_id uuid PRIMARY KEY REFERENCES categories,
    verdict     text NOT NULL CHECK (verdict IN ('approved', 'merged', 'rejected')),
    merged_into uuid REFERENCES categories,
    actor       text NOT NULL CHECK (btrim(actor) <> ''),
    token       text,
    reason      text NOT NULL,
    decided_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    CHECK ((verdict = 'merged') = (merged_into IS NOT NULL))
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON category_decisions
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();
COMMENT ON TABLE category_decisions IS 'What a person decided about a category. Append-only.';

CREATE TABLE source_labels (
    position         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source_id        uuid NOT NULL REFERENCES sources,
    domain           text REFERENCES domain_taxonomy,
    secondary_domain text REFERENCES domain_taxonomy,
    category_id      uuid REFERENCES categories,
    summary          text,
    scope_note       text,
    content_type     text CHECK (content_type IN (
        'tutorial', 'explainer', 'course', 'test', 'case-study', 'interview', 'opinion', 'news',
        'showcase', 'tool-intro', 'paper', 'project-log')),
    level            text CHECK (level IN ('intro', 'intermediate', 'expert')),
    durability       text CHECK (durability IN ('long-term', 'within-year', 'short-lived')),
    evidence         text CHECK (evidence IN (
        'first-hand', 'official', 'academic', 'third-party', 'opinion', 'promotional')),
    usage            text CHECK (usage IN (
        'learn-skill', 'understand', 'facts', 'inspiration', 'track-news', 'compare',
        'decision-review')),
    screen           jsonb,
    model            text,
    actor            text CHECK (btrim(actor) <> ''),
    token            text,
    reason           text,
    labelled_at      timestamptz NOT NULL DEFAULT clock_timestamp(),
    CHECK (num_nonnulls(model, actor) = 1)
);
CREATE INDEX labels_by_source ON source_labels (source_id);
CREATE INDEX labels_by_category ON source_labels (category_id) WHERE category_id IS NOT NULL;
CREATE TRIGGER append_only BEFORE UPDATE OR TRUNCATE ON source_labels
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();
COMMENT ON TABLE source_labels IS
    'The catalog: labels from a model, and people''s overrides. Append-only. See source_catalog.';
COMMENT ON COLUMN source_labels.screen IS 'The screen''s numbers, and if they fixed the domain.';
COMMENT ON COLUMN source_labels.token IS 'The name of the token behind the actor.';

-- Reasons and summaries retell their source, so they go when it is erased, and only then.
CREATE FUNCTION keep_unless_forgotten() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM sources WHERE id = OLD.source_id AND forgotten_at IS NULL) THEN
        RAISE check_violation USING MESSAGE = format('%s is append-only', TG_TABLE_NAME);
    END IF;
    RETURN OLD;
END $$;
CREATE TRIGGER kept BEFORE DELETE ON source_admissions
    FOR EACH ROW EXECUTE FUNCTION keep_unless_forgotten();
CREATE TRIGGER kept BEFORE DELETE ON source_labels
    FOR EACH ROW EXECUTE FUNCTION keep_unless_forgotten();

CREATE VIEW source_catalog AS
-- A category goes when a person moves its source to another domain.
SELECT source_id, labels - 'of'
       - CASE labels->'of' WHEN labels->'domain' THEN '' ELSE 'category' END AS labels
FROM (
    SELECT source_id, jsonb_object_agg(key, value ORDER BY l.actor IS NOT NULL, position) AS labels
    FROM source_labels l
    LEFT JOIN category_decisions d USING (category_id)
    LEFT JOIN categories c
        ON c.id = coalesce(d.merged_into, l.category_id) AND d.verdict <> 'rejected',
    LATERAL jsonb_each(jsonb_strip_nulls(jsonb_build_object(
        'domain', l.domain, 'secondary_domain', secondary_domain, 'category', c.name,
        'of', c.domain, 'summary', summary, 'scope_note', l.scope_note, 'level', level,
        'content_type', content_type, 'durability', durability, 'evidence', evidence,
        'usage', usage)))
    GROUP BY source_id
) merged;
COMMENT ON VIEW source_catalog IS
    'Each source''s labels. For each label a person outranks a model, and later outranks earlier.';

CREATE VIEW source_overview AS
SELECT s.*, (SELECT id FROM sources newer WHERE newer.replaces = s.id) AS replaced_by,
       coalesce(a.verdict, CASE WHEN kind IN ('feed', 'session') THEN 'queued' ELSE 'admitted' END)
           AS admission,
       a.reason AS admission_reason, coalesce(a.actor, a.model) AS admission_by,
       coalesce((SELECT labels FROM source_catalog WHERE source_id = s.id), '{}') AS labels,
       (SELECT trouble FROM source_tasks WHERE source_id = s.id) AS trouble
FROM sources s LEFT JOIN LATERAL (
    SELECT * FROM source_admissions WHERE source_id = s.id ORDER BY position DESC LIMIT 1
) a ON true
WHERE forgotten_at IS NULL;
COMMENT ON VIEW source_overview IS
    'Each source that was not erased, with its admission, its labels and what replaced it.';
