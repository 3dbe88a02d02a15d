"""How knowledge is used, what is wrong with pages, and the schedule that sees to both."""

from tenure.db.migrate import run_script

revision = "0014"
down_revision = "0013"

USES = """
CREATE TABLE knowledge_uses (
    id         uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    project    text,
    session_id text,
    token      text NOT NULL,
    question   text,
    hits       uuid[] NOT NULL DEFAULT '{}',
    opened     uuid[] NOT NULL DEFAULT '{}',
    used_at    timestamptz NOT NULL DEFAULT clock_timestamp(),
    rating     text CHECK (rating IN ('helped', 'partly', 'not_helped', 'honest_gap', 'unclear')),
    rated_by   text,
    reason     text NOT NULL DEFAULT '',
    failures   integer NOT NULL DEFAULT 0
);
CREATE INDEX uses_by_time ON knowledge_uses (used_at);
CREATE INDEX uses_by_asker ON knowledge_uses (token, coalesce(session_id, ''), used_at);
CREATE INDEX uses_by_session ON knowledge_uses (session_id) WHERE session_id IS NOT NULL;
COMMENT ON TABLE knowledge_uses IS
    'A search and what was opened from it, or a page that was opened by name. Expires with events.';
COMMENT ON COLUMN knowledge_uses.token IS 'The name of the token that asked.';
COMMENT ON COLUMN knowledge_uses.question IS 'Redacted. Null if nothing was searched for.';
COMMENT ON COLUMN knowledge_uses.hits IS 'The pages and sources that were found, best first.';
COMMENT ON COLUMN knowledge_uses.reason IS 'The judge''s, for its rating.';
COMMENT ON COLUMN knowledge_uses.failures IS 'The judge''s useless answers about it.';
"""

PROBLEMS = """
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
"""

SCHEDULE = """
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

CREATE TABLE page_comparisons (
    page_id  uuid PRIMARY KEY,
    version  integer NOT NULL,
    failures integer NOT NULL DEFAULT 0
);
COMMENT ON TABLE page_comparisons IS 'The version of each page that was read for contradictions.';
COMMENT ON COLUMN page_comparisons.failures IS 'The judge''s useless answers. 0 once it has done.';
"""


def upgrade() -> None:
    run_script(USES + PROBLEMS + SCHEDULE)
