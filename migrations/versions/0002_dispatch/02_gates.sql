-- What a diagnosis looks up.

CREATE TABLE gate_failures (
    project    text,
    id         uuid,
    gate_id    text NOT NULL,
    gist       text NOT NULL,
    message    text NOT NULL,
    count      bigint NOT NULL,
    first_at   timestamptz NOT NULL,
    last_at    timestamptz NOT NULL,
    session_id text,
    PRIMARY KEY (project, id)
);
CREATE INDEX failures_by_gate ON gate_failures (project, gate_id, last_at, id);
CREATE INDEX failures_by_age ON gate_failures (project, last_at, id);
COMMENT ON TABLE gate_failures IS 'The ways in which a dispatcher''s gates have failed.';
COMMENT ON COLUMN gate_failures.id IS 'A hash of gate_id and gist.';
COMMENT ON COLUMN gate_failures.gist IS 'The telling line, without its numbers and paths.';
COMMENT ON COLUMN gate_failures.message IS 'Head and tail of the latest one.';
COMMENT ON COLUMN gate_failures.session_id IS 'Whose message it is, for forgetting.';
