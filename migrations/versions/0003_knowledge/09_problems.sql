-- What is wrong with pages, and what was done about it.

CREATE TABLE page_problems (
    id           uuid PRIMARY KEY,
    project      text,
    page         text,
    kind         text NOT NULL CHECK (kind IN (
        'incorrect', 'outdated', 'missing', 'contradiction', 'dead_link', 'orphan', 'stale')),
    sentence     text,
    reason       text NOT NULL,
    origin       text NOT NULL CHECK (origin IN ('report', 'usage', 'lint')),
    reported_by  text NOT NULL,
    token        text,
    reported_in  text,
    session_id   text,
    draft_ids    uuid[] NOT NULL DEFAULT '{}',
    state        text NOT NULL DEFAULT 'open' CHECK (state IN (
        'open', 'unsure', 'confirmed', 'rejected', 'fixing', 'dismissed', 'reopened', 'gone')),
    consulted    uuid[],
    source_id    uuid REFERENCES sources,
    quote        text,
    confirmed_by text,
    job_id       uuid REFERENCES page_jobs,
    due_at       timestamptz,
    failures     integer NOT NULL DEFAULT 0,
    created_at   timestamptz NOT NULL DEFAULT clock_timestamp(),
    CONSTRAINT only_a_confirmed_problem_has_a_job CHECK (job_id IS NULL OR confirmed_by IS NOT NULL)
);
CREATE INDEX problems_by_page ON page_problems (coalesce(project, ''), page);
CREATE INDEX problems_to_check ON page_problems (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX problems_by_job ON page_problems (job_id) WHERE job_id IS NOT NULL;
COMMENT ON TABLE page_problems IS
    'What was reported of pages, or found by lint. Read the state from problem_overview.';
COMMENT ON COLUMN page_problems.id IS 'A digest of what it says, so that a repeat is stored once.';
COMMENT ON COLUMN page_problems.project IS 'The page''s. Null means every project.';
COMMENT ON COLUMN page_problems.sentence IS 'As it stood on the page. Of a dead link, its target.';
COMMENT ON COLUMN page_problems.reason IS 'The reporter''s words. They are never evidence.';
COMMENT ON COLUMN page_problems.reported_in IS 'The project that the reporter was working in.';
COMMENT ON COLUMN page_problems.draft_ids IS 'Those that it may quote. It is erased with them.';
COMMENT ON COLUMN page_problems.consulted IS 'The sources that it was last checked against.';
COMMENT ON COLUMN page_problems.quote IS 'The passage of source_id that the verdict rests on.';
COMMENT ON COLUMN page_problems.due_at IS 'When the judge should check it. Null if it need not.';

CREATE TABLE problem_steps (
    position   bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    problem_id uuid NOT NULL REFERENCES page_problems ON DELETE CASCADE,
    state      text NOT NULL,
    reason     text NOT NULL,
    actor      text,
    token      text,
    job_id     uuid REFERENCES page_jobs,
    at         timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX steps_by_problem ON problem_steps (problem_id, position);
CREATE TRIGGER append_only BEFORE UPDATE OR TRUNCATE ON problem_steps
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();
COMMENT ON TABLE problem_steps IS 'Each move of a problem. A row goes only with its problem.';
COMMENT ON COLUMN problem_steps.actor IS 'A model, or a person if there is a token too.';

CREATE VIEW problem_overview AS
SELECT p.id, p.project, page, p.kind, sentence, p.reason, origin, reported_by, p.token, consulted,
       source_id, (SELECT name FROM sources WHERE id = source_id) AS source, quote, confirmed_by,
       job_id, p.created_at,
       CASE WHEN p.state <> 'fixing' THEN p.state
            WHEN j.state = 'discarded' THEN 'reopened'
            WHEN j.state <> 'published' THEN 'fixing'
            WHEN j.kind = 'withdraw' THEN 'withdrawn' ELSE 'fixed' END AS state
FROM page_problems p LEFT JOIN page_jobs j ON j.id = job_id;
COMMENT ON VIEW problem_overview IS 'Each problem, in the state that its job has brought it to.';

CREATE TABLE page_comparisons (
    page_id  uuid PRIMARY KEY,
    version  integer NOT NULL,
    failures integer NOT NULL DEFAULT 0
);
COMMENT ON TABLE page_comparisons IS 'The version of each page that was read for contradictions.';
COMMENT ON COLUMN page_comparisons.failures IS 'The judge''s useless answers. 0 once it has done.';
