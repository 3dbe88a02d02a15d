"""What operators need: tokens in the audit, expiry, views, and a role that only reads."""

from tenure.db.migrate import run_script

revision = "0008"
down_revision = "0007"

AUDIT = """
ALTER TABLE pattern_disable_events ADD COLUMN token text;
ALTER TABLE learned_patterns ADD COLUMN proposed_with text;
ALTER TABLE pattern_lifecycle_transitions
    ADD COLUMN token text,
    ADD COLUMN transaction_began_at timestamptz NOT NULL DEFAULT now();
CREATE INDEX transitions_by_time ON pattern_lifecycle_transitions (transition_at);

-- After a restore, a new server counts through transaction ids that old rows already have.
CREATE OR REPLACE FUNCTION require_audit() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (
        SELECT FROM pattern_lifecycle_transitions
        WHERE (pattern_id, from_status, to_status) = (NEW.id, OLD.status, NEW.status)
          AND (transaction_id, transaction_began_at) = (pg_current_xact_id(), now())
    ) THEN
        RAISE check_violation USING
            MESSAGE = format('pattern %s changed status without an audit row', NEW.id),
            HINT = 'To stop serving a pattern, insert a row into pattern_disable_events.';
    END IF;
    RETURN NULL;
END $$;

-- Another system's history is no news.
CREATE OR REPLACE TRIGGER publish_transition AFTER INSERT ON pattern_lifecycle_transitions
    FOR EACH ROW WHEN (NEW.transaction_id <> '0') EXECUTE FUNCTION publish_transition();
"""

EXPIRY = """
ALTER TABLE sessions
    ADD COLUMN expired_before  timestamptz,
    ADD COLUMN expired_through timestamptz,
    ADD COLUMN forgotten_at    timestamptz;

CREATE TABLE expired_keys (key uuid PRIMARY KEY);

CREATE TABLE forgotten_projects (
    project      text PRIMARY KEY,
    forgotten_at timestamptz NOT NULL DEFAULT now()
);

-- Nearly all events are of these types, so a session's watermark stands in for their keys.
CREATE FUNCTION is_activity(type text) RETURNS boolean LANGUAGE sql IMMUTABLE
    RETURN type IN ('tenure.prompt.submitted', 'tenure.command.ran', 'tenure.file.touched');

-- An event that was here and has been removed is a duplicate, as if its row were still there.
CREATE FUNCTION skip_removed_event() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM sessions WHERE session_id = NEW.session_id AND (forgotten_at IS NOT NULL
               OR (is_activity(NEW.type) AND NEW.occurred_at <= expired_through)))
       OR (NOT is_activity(NEW.type) AND EXISTS (SELECT FROM expired_keys WHERE key = NEW.key))
       OR EXISTS (SELECT FROM forgotten_projects
                  WHERE project = NEW.project AND NEW.occurred_at <= forgotten_at)
    THEN
        RETURN NULL;
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER skip_removed_event BEFORE INSERT ON events
    FOR EACH ROW EXECUTE FUNCTION skip_removed_event();

-- By default a fifth of the table would be dead rows before their space was used again.
ALTER TABLE events SET (autovacuum_vacuum_scale_factor = 0.05);
"""

VIEWS = """
CREATE VIEW pattern_overview AS
SELECT p.id, p.project_scope AS project, p.pattern_signature AS advice, p.kind, p.status,
       p.evidence_tier,
       p.status IN ('provisional', 'validated') AND p.is_current AND NOT EXISTS (
           SELECT FROM disabled_patterns_current
           WHERE target IN (p.id::text, p.kind, p.domain_id)) AS served,
       p.confidence, p.recurrence_count AS source_sessions,
       p.success_count_rolling_20 AS successes, p.failure_count_rolling_20 AS failures,
       p.failure_streak, last.transition_trigger AS moved_by, last.reason AS why,
       last.transition_at AS moved_at, p.queued_for
FROM learned_patterns p LEFT JOIN LATERAL (
    SELECT * FROM pattern_lifecycle_transitions WHERE pattern_id = p.id
    ORDER BY transition_at DESC LIMIT 1
) last ON true;

CREATE VIEW audit_log AS
SELECT transition_at AS at, pattern_id, from_status || ' -> ' || to_status AS action,
       actor, token, reason,
       gate_snapshot || jsonb_build_object('trigger', transition_trigger) AS detail
FROM pattern_lifecycle_transitions
UNION ALL
SELECT created_at, pattern_id, event_type, actor, token, reason,
       jsonb_strip_nulls(jsonb_build_object('class', pattern_class))
FROM pattern_disable_events
UNION ALL
SELECT acted_at, pattern_id, action, actor, token, reason, detail FROM operator_actions;

CREATE VIEW trial_arms AS
SELECT pattern_id, trial_number, probability,
       CASE WHEN withheld THEN 'withheld' ELSE 'served' END AS arm, count(*) AS sessions,
       count(*) FILTER (WHERE outcome = 'success') AS successes,
       count(*) FILTER (WHERE outcome = 'failed') AS failures
FROM trial_assignments GROUP BY pattern_id, trial_number, probability, withheld;

CREATE VIEW session_patterns AS
SELECT session_id, pattern_id, 'showed' AS relation, seen_at AS at, NULL AS outcome FROM sightings
UNION ALL
SELECT session_id, pattern_id, 'received', injected_at, outcome FROM pattern_sessions
UNION ALL
SELECT session_id, pattern_id, 'went without', assigned_at, outcome
FROM trial_assignments WHERE withheld;

CREATE VIEW daily_events AS
SELECT (received_at AT TIME ZONE 'UTC')::date AS day, project, source, type,
       count(*) AS events, count(DISTINCT session_id) AS sessions
FROM events GROUP BY 1, 2, 3, 4;

CREATE VIEW time_to_serve AS
SELECT t.pattern_id, t.transition_at AS served_at, t.transition_at - (
    SELECT max(e.received_at) FROM sightings s JOIN events e ON e.key = ANY(s.event_keys)
    WHERE s.pattern_id = t.pattern_id AND e.received_at <= t.transition_at) AS took
FROM pattern_lifecycle_transitions t WHERE t.transition_trigger = 'bootstrap';
"""

READER = """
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
"""


def upgrade() -> None:
    run_script(
        AUDIT + EXPIRY + VIEWS + READER + _comments(TABLES, "TABLE") + _comments(SHOWN, "VIEW")
    )


def _comments(outline: str, kind: str) -> str:
    """`name: text` is about a relation, and the indented lines under it about its columns."""
    statements, relation = [], ""
    for line in outline.strip().splitlines():
        name, text = line.strip().split(": ", 1)
        relation = relation if line.startswith(" ") else name
        target = f"COLUMN {relation}.{name}" if line.startswith(" ") else f"{kind} {name}"
        statements.append(f"COMMENT ON {target} IS $${text}$$;")
    return "\n".join(statements)


TABLES = """
learned_patterns: Every pattern, in any status. pattern_overview is easier to read.
  project_scope: The project that it is for. Null means every project.
  pattern_signature: The advice, as an agent reads it.
  signature_hash: SHA-256 of the advice.
  identity: What makes two patterns the same one, however they are worded.
  trigger_key: What recall looks it up by: an error, a job or a file. Null: found by its words.
  origin: learned, proposed by a pipeline, suggested by a model or another system, or person.
  is_current: False for an imported old version or a forgotten pattern. Neither is ever served.
  confidence: 0.4 agreement + 0.3 cohesion + 0.3 frequency if learned; else as it was claimed.
  label_agreement: The share of sessions with this trigger that had this same response.
  cluster_cohesion: How alike its sightings are, from 0 to 1.
  frequency_factor: Source sessions divided by 5, at most 1.
  source_session_ids: Up to 20 of the sessions that it came from.
  recurrence_count: Independent sessions that showed it, or times that it was proposed.
  evidence_tier: What is known: unmeasured, observed, measured, verified. It only rises.
  quality_score: The window's success rate, or 0.5 before any outcome, less 0.01 a violation.
  injection_count_rolling_20: Sessions in its window: the last 20 that received it.
  failure_streak: Failures in the window since the last success.
  window_started_at: When a person re-enabled it. Earlier sessions stay out of the window.
  status: Only provisional and validated are served. It cannot change without an audit row.
  approved_by: The person who approved it. The default confidence floor then does not hide it.
  pinned: Offered at every start of a session, and never withheld.
  queued_for: Why it waits for a person. Null if it does not.
  retired_as_of: The event time of the last evidence that made it stale or superseded.
  trial_number: Goes up when its trial starts afresh.
  trial_result: The last verdict that was acted on, with its counts.
  trial_paused_for: Why its trial enrols no session. Null while it does.
  on_trial: Whether its window holds an outcome from a session that a trial assigned.
  proposed_by: The actor that the proposal named.
  proposed_from: What the proposal rested on. It may quote a session.
  proposed_with: The name of the token that the proposal came with.
pattern_lifecycle_transitions: The audit: one row for each change of status. Append-only.
  request_id: Unique for each pattern. An imported row keeps its own.
  transition_trigger: The gate that the move went through.
  actor: The name that a person stated, or gate.
  token: The name of the token behind the actor. Null for a gate's own move, or one made in SQL.
  gate_snapshot: The numbers that the gate saw.
  transaction_id: Ties the row to its change of status. 0 for imported history.
  transaction_began_at: Tells that transaction from one with the same id on another server.
pattern_disable_events: Disables and re-enables. Insert a row to stop a pattern. Append-only.
  pattern_class: A kind or a domain. It hides every such pattern without retiring it.
  token: The name of the token behind the actor. Null for a row that was written in SQL.
  position: The order of writing. For each target, the last row wins.
  target: The pattern's id, or else the class.
operator_actions: Decisions besides changes of status: pin, edit, forget, import. Append-only.
  token: The name of the token behind the actor.
  detail: Ids and numbers, never session text.
domain_taxonomy: The domains that a pattern can belong to.
pattern_terms: Recall's word index of the served patterns. A trigger keeps it.
  scope: The project, or empty for a global pattern.
  count: Times that the term occurs in the pattern.
  length: Terms in the whole pattern.
events: Raw events, redacted. They expire after TENURE_RETENTION_DAYS.
  key: A hash of source and event_id. It forbids handling an event twice.
  arrival: The order in which events came.
  occurred_at: The time that the sender stated.
  received_at: When it came. Retention counts from this.
expired_keys: Keys of removed events other than prompts, commands and files, to know a repeat by.
forgotten_projects: Projects that were erased. Their events from before then are dropped.
dead_letters: Messages that could not be handled, redacted. They expire as events do.
  digest: A hash of payload and sender, so that a repeat is kept once.
  sender: The name, scopes and projects of the token that sent it.
  origin: http, or topic/partition@offset.
sessions: One row for each session. It outlives the session's events.
  events_seen: Events that have come. Learning and closing are due while this is ahead of theirs.
  events_learned: events_seen when it was last learned from.
  events_closed: events_seen when it was last closed.
  source: The host that ran the agent.
  cwd: The folder in which it last did something.
  active_at: The event time of its last prompt, command or file.
  derived_outcome: From its last test run. Worked out only if it was given or denied a pattern.
  passed_by_editing_tests: Its tests went from failing to passing with edits to tests alone.
  expired_before: Its events that came before this are gone. Null while it has them all.
  expired_through: The event time up to which its prompts, commands and files count as repeats.
  forgotten_at: When it was erased. All its events are dropped from then on.
sightings: What each session showed. Learned patterns are scored from these.
  trigger_key: The error, job or file that the session met.
  advice: The pattern as this session would word it.
  response: What it did, normalised so that similar responses are equal.
  form: The detail that normalising removed, which cohesion compares.
  reach: For a command that does not do its whole job, which part it does.
  subject: The command, program or file whose absence would make the pattern stale.
  event_keys: The events that showed it. They may have expired.
  independent: False when the session had been given the pattern, and so proves nothing.
session_traces: What a session did in a project, whether or not it showed a pattern.
  edited: The files that it edited, each with the key of the first event that did.
  broken: The commands that never passed, each with the signature of its error.
subjects: When each command, program and file of a project was last used, by event time.
pattern_injections: Each time that patterns were put before an agent.
  cohort: control, if the client's own experiment gave the session nothing.
  compiled_token_count: What the patterns cost to read.
  source: Who chose them: tenure/recall, or a client.
pattern_sessions: The unit of evidence: a session that received a pattern, counted once.
  outcome: The session's best-founded outcome. Null while nothing has been reported.
  run_succeeded: A pipeline run for the session succeeded, which makes the pattern measured.
pattern_violations: Sessions that went against a pattern, were warned, and corrected it.
outcome_reports: Everything that sessions said about how they went.
pipeline_runs: Results of pipeline runs. Each names a session, or a commit.
change_reviews: Whether people accepted a change. Each names a session, or a commit.
session_commits: The commits that sessions made, by which runs and reviews find them.
session_compactions: When a session's context was last compacted, so it may be told things again.
trial_key: The secret from which trial arms are drawn.
trial_assignments: Each session in a pattern's trial, in either arm.
  withheld: The session went without the pattern.
  probability: The chance that it had of going without.
  arrival: Its place among events.arrival.
  measure: What counts as success: cure, first_try or session.
  failed_command: The failure that a fix was recalled for. Removed when the events expire.
  own_outcome: The measure, as read from the session's commands.
  follows_session: The session's outcome stands in for the measure.
  outcome: The one that the trial counts.
withheld_from_context: What a session would have in its context, had it been in the served arms.
alerts: What the guardrails found, once for each episode.
  cleared_at: Null while the episode lasts.
reflections: The sessions that the reflector has read, or is reading.
  claim: Identifies the worker's turn. Only the latest may finish.
  failures: Times that the model refused, or gave an unreadable answer.
  pattern_ids: What it suggested.
llm_usage: Tokens spent on each call to a model.
  reported: False while the counts are an estimate, and not the provider's.
api_tokens: Who may call the API. The service's own admin token is not among them.
  token_hash: SHA-256 of the secret, which is not stored.
  projects: Null means every project.
  rate_limit: Requests a minute in each API process. Null means TENURE_RATE_LIMIT.
outbox: Messages that wait for Kafka. Triggers fill it, and the relay empties it.
  subject: The message's key. One subject's rows go out in the order of their positions.
publishing: Holds one row while this database is run with Kafka, which switches the outbox on.
transition_requests: Commands from Kafka that were carried out, so that none is obeyed twice.
skipped_messages: Counts of valid Kafka messages that carried no signal.
tenure_schema: The last migration that was applied.
"""

SHOWN = """
pattern_overview: Each pattern: whether it is served, why, and how its last 20 sessions went.
  served: Its status allows it, and no disable hides it. A confidence floor may still apply.
  moved_by: The gate of its last change of status.
  why: The reason for that change.
audit_log: Who did what: changes of status, disables and other decisions, in one list.
  token: The name of the token behind the stated actor.
trial_arms: Outcomes with and without each pattern. Compare arms within one probability.
session_patterns: The patterns that each session showed, received or went without.
daily_events: Events by the UTC day on which they came, as far back as they are kept.
time_to_serve: How long bootstrapped patterns took to be served.
  took: From the arrival of the last event that earned it. Null if proposed, or once that expires.
disabled_patterns_current: The disables that are in force.
pattern_measured_attributions: Each known outcome of a pattern's sessions, with its pipeline run.
session_runs: Pipeline runs with their sessions, whether named or found by commit.
session_reviews: Reviews with their sessions, whether named or found by commit.
session_evidence: Each kind of thing that has said whether a session went well.
"""
