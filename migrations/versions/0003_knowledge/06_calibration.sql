-- The test that a reviewer passes before it may publish.

CREATE TABLE reviewer_calibrations (
    position     bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    reviewer     uuid NOT NULL,
    model        text NOT NULL,
    clean_passed boolean NOT NULL,
    planted      integer NOT NULL CHECK (planted > 0),
    caught       integer NOT NULL CHECK (caught BETWEEN 0 AND planted),
    passed       boolean NOT NULL GENERATED ALWAYS AS (clean_passed AND caught = planted) STORED,
    run_with     text NOT NULL,
    at           timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX calibrations_by_reviewer ON reviewer_calibrations (reviewer, position);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON reviewer_calibrations
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();
COMMENT ON TABLE reviewer_calibrations IS
    'How each reviewer did on drafts whose faults are known. Its latest counts. Append-only.';
COMMENT ON COLUMN reviewer_calibrations.reviewer IS
    'A digest of its endpoint, its model, the prompts and the cases.';
COMMENT ON COLUMN reviewer_calibrations.clean_passed IS 'It passed the draft that has no fault.';
COMMENT ON COLUMN reviewer_calibrations.run_with IS 'The name of the token that asked for it.';

CREATE FUNCTION is_calibrated(who uuid) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT coalesce((SELECT passed FROM reviewer_calibrations WHERE reviewer = who
                     ORDER BY position DESC LIMIT 1), false)
$$;
COMMENT ON FUNCTION is_calibrated IS 'Whether this reviewer passed its latest calibration.';
