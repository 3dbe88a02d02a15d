-- Tokens for the API, and a role that only reads.

CREATE TABLE api_tokens (
    name       text PRIMARY KEY,
    token_hash text NOT NULL UNIQUE,
    scopes     text[] NOT NULL CHECK (scopes <@ ARRAY['read', 'agent', 'pipeline', 'admin']),
    projects   text[],
    rate_limit integer CHECK (rate_limit > 0),
    created_at timestamptz NOT NULL DEFAULT now(),
    revoked_at timestamptz
);
COMMENT ON TABLE api_tokens IS
    'Who may call the API. The service''s own admin token is not among them.';
COMMENT ON COLUMN api_tokens.token_hash IS 'SHA-256 of the secret, which is not stored.';
COMMENT ON COLUMN api_tokens.projects IS 'Null means every project.';
COMMENT ON COLUMN api_tokens.rate_limit IS
    'Requests a minute in each API process. Null means TENURE_RATE_LIMIT.';

CREATE FUNCTION grant_reading() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    -- Roles belong to the whole server, and one database's readers must not reach another's.
    reader name = 'tenure_reader_' || current_database();
    relation regclass;
BEGIN
    IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = reader) THEN
        EXECUTE format('CREATE ROLE %I NOLOGIN', reader);
    END IF;
    IF NOT has_schema_privilege(reader, current_schema(), 'USAGE') THEN
        EXECUTE format('GRANT USAGE ON SCHEMA %I TO %I', current_schema(), reader);
    END IF;
    FOR relation IN
        SELECT oid FROM pg_class
        WHERE (relnamespace, relowner) = (SELECT relnamespace, relowner FROM pg_class
                                          WHERE oid = 'learned_patterns'::regclass)
          AND relkind IN ('r', 'v')
          AND relname NOT IN ('api_tokens', 'trial_key', 'page_texts', 'page_findings')
    LOOP
        EXECUTE format('GRANT SELECT ON %s TO %I', relation, reader);
    END LOOP;
    EXECUTE format(
        'GRANT SELECT (name, scopes, projects, rate_limit, created_at, revoked_at)'
        ' ON api_tokens TO %I', reader);
    RETURN reader;
END $$;
COMMENT ON FUNCTION grant_reading IS
    'Makes the role that can read everything but secrets, and returns its name. Safe to repeat.';
