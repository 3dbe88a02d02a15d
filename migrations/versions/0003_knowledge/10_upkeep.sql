-- Upkeep's schedule.

CREATE TABLE upkeep_tasks (
    name          text PRIMARY KEY,
    due_at        timestamptz NOT NULL,
    claim         uuid,
    claimed_until timestamptz,
    finished_at   timestamptz,
    trouble       text
);
COMMENT ON TABLE upkeep_tasks IS 'When each task of upkeep is next due, and whose turn it is.';
COMMENT ON COLUMN upkeep_tasks.trouble IS 'Why its last turn stopped early.';

CREATE TABLE upkeep_switches (
    position    bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    paused      boolean NOT NULL,
    actor       text NOT NULL,
    reason      text NOT NULL,
    token       text,
    switched_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON upkeep_switches
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();
COMMENT ON TABLE upkeep_switches IS 'Who paused and resumed upkeep. The last holds. Append-only.';

CREATE FUNCTION upkeep_is_paused() RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT coalesce((SELECT paused FROM upkeep_switches ORDER BY position DESC LIMIT 1), false)
$$;
