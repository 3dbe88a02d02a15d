"""Sources, their catalog and the search index."""

from tenure.db.migrate import run_script

revision = "0010"
down_revision = "0009"

SOURCES = """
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
CREATE TRIGGER append_only BEFORE DELETE OR TRUNCATE ON sources
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();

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
"""

CATALOG = """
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
COMMENT ON TABLE category_decisions IS 'What a person decided about a category. Append-only.';
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON category_decisions
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();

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
""" + "".join(
    f"""
CREATE TRIGGER append_only BEFORE UPDATE OR TRUNCATE ON {table}
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();
CREATE TRIGGER kept BEFORE DELETE ON {table}
    FOR EACH ROW EXECUTE FUNCTION keep_unless_forgotten();
"""
    for table in ("source_admissions", "source_labels")
)

VIEWS = """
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
"""

INDEX = """
CREATE TABLE search_documents (
    number   bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id       uuid NOT NULL UNIQUE,
    kind     text NOT NULL CHECK (kind IN ('page', 'source')),
    scope    text NOT NULL,
    name     text NOT NULL,
    title    text,
    text     text NOT NULL,
    labels   jsonb NOT NULL,
    length   integer NOT NULL,
    embedded boolean NOT NULL DEFAULT false
);
CREATE INDEX documents_by_scope ON search_documents (scope, kind) INCLUDE (length);
CREATE INDEX documents_to_embed ON search_documents (number) WHERE NOT embedded;
COMMENT ON TABLE search_documents IS 'What search can find: published pages and current sources.';
COMMENT ON COLUMN search_documents.id IS 'That of the page or of the source.';
COMMENT ON COLUMN search_documents.scope IS 'The project, or empty for every project.';
COMMENT ON COLUMN search_documents.length IS 'Terms in the whole document.';
COMMENT ON COLUMN search_documents.embedded IS 'Whether search_chunks holds its vectors.';

CREATE TABLE search_postings (
    document bigint NOT NULL REFERENCES search_documents ON DELETE CASCADE,
    scope    text NOT NULL,
    kind     text NOT NULL,
    term     text COLLATE "C" NOT NULL,
    count    integer NOT NULL,
    length   integer NOT NULL
);
CREATE INDEX postings_by_term
    ON search_postings (scope, term, kind) INCLUDE (document, count, length);
CREATE INDEX postings_by_document ON search_postings (document);
COMMENT ON TABLE search_postings IS 'The word index of search_documents.';
COMMENT ON COLUMN search_postings.count IS 'Times that the term occurs. A title''s count more.';
COMMENT ON COLUMN search_postings.length IS 'Terms in the whole document.';

-- Plain arrays, which pgvector reads through a cast. So the schema, and any backup of it, is
-- the same on a server that lacks the extension.
CREATE TABLE search_chunks (
    document  bigint REFERENCES search_documents ON DELETE CASCADE,
    start     integer,
    scope     text NOT NULL,
    embedding real[] NOT NULL,
    PRIMARY KEY (document, start)
);
CREATE INDEX chunks_by_scope ON search_chunks (scope);
COMMENT ON TABLE search_chunks IS 'Vectors of search_documents. Empty without semantic search.';
COMMENT ON COLUMN search_chunks.start IS 'Where the chunk begins in the text, in characters.';

CREATE TABLE page_pointers (
    session_id text,
    page_id    uuid,
    pointed_at timestamptz NOT NULL,
    PRIMARY KEY (session_id, page_id)
);
COMMENT ON TABLE page_pointers IS 'The pages that recall has pointed each session to.';
"""


def upgrade() -> None:
    run_script(SOURCES + CATALOG + VIEWS + INDEX)
