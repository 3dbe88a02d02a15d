-- The search index.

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
