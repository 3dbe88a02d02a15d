-- What the rest of the schema builds on.

COMMENT ON TABLE tenure_schema IS 'The last migration that was applied.';

-- For statement triggers, because row triggers let TRUNCATE through.
CREATE FUNCTION refuse_rewrite() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE check_violation USING MESSAGE = format('%s is append-only', TG_TABLE_NAME);
END $$;

CREATE TABLE domain_taxonomy (
    domain_id   text PRIMARY KEY CHECK (domain_id IN (
        'code_generation', 'code_review', 'debugging', 'testing', 'documentation', 'refactoring',
        'architecture', 'devops', 'data_analysis', 'general')),
    description text NOT NULL
);
COMMENT ON TABLE domain_taxonomy IS 'The domains that a pattern can belong to.';
INSERT INTO domain_taxonomy VALUES
    ('code_generation', 'Writing new code'),
    ('code_review', 'Linting, formatting and reviewing'),
    ('debugging', 'Getting past an error'),
    ('testing', 'Writing and running tests'),
    ('documentation', 'Writing for readers'),
    ('refactoring', 'Reshaping code that works'),
    ('architecture', 'How the parts fit together'),
    ('devops', 'Building, installing and deploying'),
    ('data_analysis', 'Working with data'),
    ('general', 'Everything else');

CREATE DOMAIN pattern_status AS text
    CHECK (VALUE IN ('candidate', 'provisional', 'validated', 'deprecated'));

CREATE DOMAIN session_outcome AS text
    CHECK (VALUE IN ('success', 'failed', 'abandoned', 'unknown'));

CREATE FUNCTION tier_rank(tier text) RETURNS integer LANGUAGE sql IMMUTABLE
    RETURN array_position(ARRAY['unmeasured', 'observed', 'measured', 'verified'], tier);
