-- The jobs that write pages.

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
COMMENT ON COLUMN page_jobs.fix IS 'What a fix or a correction must put right, and from what.';
COMMENT ON COLUMN page_jobs.source_ids IS 'The sources whose key points the pages must cover.';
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
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON page_job_steps
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();
COMMENT ON TABLE page_job_steps IS 'Each move of a job. Append-only, and free of page text.';
COMMENT ON COLUMN page_job_steps.actor IS 'The person who made the move, if one did.';
