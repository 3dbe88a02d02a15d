-- The question bank, and evaluation runs.

CREATE TABLE eval_questions (
    id            uuid PRIMARY KEY,
    project       text,
    question      text NOT NULL CHECK (question ~ '\S'),
    type          text NOT NULL,
    answerable    boolean NOT NULL,
    gold_pages    text[] NOT NULL DEFAULT '{}',
    gold_sources  text[] NOT NULL DEFAULT '{}',
    gold_patterns uuid[] NOT NULL DEFAULT '{}',
    key_facts     text[] NOT NULL DEFAULT '{}',
    moment        text CHECK (moment IN ('start', 'prompt', 'failure', 'edit')),
    command       text,
    gold_digest   uuid,
    source_ids    uuid[] NOT NULL DEFAULT '{}',
    origin        text NOT NULL CHECK (origin IN ('imported', 'model')),
    written_by    text,
    checked_by    text,
    imported_from text,
    added_with    text NOT NULL,
    added_at      timestamptz NOT NULL DEFAULT clock_timestamp(),
    CONSTRAINT answerable_means_gold CHECK (answerable = (
        array_to_string(gold_pages || gold_sources, '') ~ '\S'
        OR cardinality(array_remove(gold_patterns, NULL)) > 0)),
    CONSTRAINT recall_finds_patterns_and_search_finds_texts CHECK (CASE
        WHEN moment IS NULL THEN gold_patterns = '{}' ELSE gold_pages || gold_sources = '{}' END),
    CONSTRAINT a_models_question_names_it CHECK (origin <> 'model' OR written_by IS NOT NULL)
);
CREATE INDEX questions_by_project ON eval_questions (coalesce(project, ''), added_at);
CREATE TRIGGER origin_is_kept BEFORE UPDATE OF origin, written_by, imported_from ON eval_questions
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();
COMMENT ON TABLE eval_questions IS 'Questions with known answers, to score search and recall by.';
COMMENT ON COLUMN eval_questions.type IS 'Any label. Scores are broken down by it.';
COMMENT ON COLUMN eval_questions.gold_pages IS 'The names of the pages that answer it.';
COMMENT ON COLUMN eval_questions.gold_sources IS 'The names of the sources that answer it.';
COMMENT ON COLUMN eval_questions.key_facts IS 'What a correct answer says.';
COMMENT ON COLUMN eval_questions.moment IS 'When recall is asked it. Null for a search question.';
COMMENT ON COLUMN eval_questions.command IS 'The command that failed, at the moment of a failure.';
COMMENT ON COLUMN eval_questions.gold_digest IS 'Of the gold texts when it was last imported.';
COMMENT ON COLUMN eval_questions.source_ids IS 'Forgetting any of these erases it.';
COMMENT ON COLUMN eval_questions.checked_by IS 'The model that checked a model''s question.';
COMMENT ON COLUMN eval_questions.imported_from IS 'The name of the file that first brought it.';
COMMENT ON COLUMN eval_questions.added_with IS 'The name of the token that it came with.';

CREATE TABLE eval_runs (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    project    text,
    kind       text NOT NULL CHECK (kind IN ('search', 'recall', 'answers', 'tools', 'reviewer')),
    basis      jsonb NOT NULL,
    setup      jsonb NOT NULL,
    scores     jsonb NOT NULL,
    gates      jsonb NOT NULL,
    notes      text[] NOT NULL,
    items      jsonb NOT NULL,
    source_ids uuid[] NOT NULL,
    run_with   text NOT NULL,
    run_at     timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE TRIGGER unchanging BEFORE UPDATE ON eval_runs
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();
COMMENT ON TABLE eval_runs IS 'Each evaluation. A row never changes; deleting it erases it.';
COMMENT ON COLUMN eval_runs.basis IS 'What it was measured with. Comparable runs agree on this.';
COMMENT ON COLUMN eval_runs.setup IS 'What was measured, such as a search mode or a model.';
COMMENT ON COLUMN eval_runs.gates IS 'The least scores that were asked for, and what came of each.';
COMMENT ON COLUMN eval_runs.items IS 'The scores of each question, scenario or case.';
COMMENT ON COLUMN eval_runs.source_ids IS 'Forgetting any of these erases it.';
COMMENT ON COLUMN eval_runs.run_with IS 'The name of the token that asked for it.';
