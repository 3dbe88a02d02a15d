-- Views for operators.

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
COMMENT ON VIEW pattern_overview IS
    'Each pattern: whether it is served, why, and how its last 20 sessions went.';
COMMENT ON COLUMN pattern_overview.served IS
    'Its status allows it, and no disable hides it. A confidence floor may still apply.';
COMMENT ON COLUMN pattern_overview.moved_by IS 'The gate of its last change of status.';
COMMENT ON COLUMN pattern_overview.why IS 'The reason for that change.';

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
COMMENT ON VIEW audit_log IS
    'Who did what: changes of status, disables and other decisions, in one list.';
COMMENT ON COLUMN audit_log.token IS 'The name of the token behind the stated actor.';

CREATE VIEW trial_arms AS
SELECT pattern_id, trial_number, probability,
       CASE WHEN withheld THEN 'withheld' ELSE 'served' END AS arm, count(*) AS sessions,
       count(*) FILTER (WHERE outcome = 'success') AS successes,
       count(*) FILTER (WHERE outcome = 'failed') AS failures
FROM trial_assignments GROUP BY pattern_id, trial_number, probability, withheld;
COMMENT ON VIEW trial_arms IS
    'Outcomes with and without each pattern. Compare arms within one probability.';

CREATE VIEW session_patterns AS
SELECT session_id, pattern_id, 'showed' AS relation, seen_at AS at, NULL AS outcome FROM sightings
UNION ALL
SELECT session_id, pattern_id, 'received', injected_at, outcome FROM pattern_sessions
UNION ALL
SELECT session_id, pattern_id, 'went without', assigned_at, outcome
FROM trial_assignments WHERE withheld;
COMMENT ON VIEW session_patterns IS
    'The patterns that each session showed, received or went without.';

CREATE VIEW daily_events AS
SELECT (received_at AT TIME ZONE 'UTC')::date AS day, project, source, type,
       count(*) AS events, count(DISTINCT session_id) AS sessions
FROM events GROUP BY 1, 2, 3, 4;
COMMENT ON VIEW daily_events IS
    'Events by the UTC day on which they came, as far back as they are kept.';

CREATE VIEW time_to_serve AS
SELECT t.pattern_id, t.transition_at AS served_at, t.transition_at - (
    SELECT max(e.received_at) FROM sightings s JOIN events e ON e.key = ANY(s.event_keys)
    WHERE s.pattern_id = t.pattern_id AND e.received_at <= t.transition_at) AS took
FROM pattern_lifecycle_transitions t WHERE t.transition_trigger = 'bootstrap';
COMMENT ON VIEW time_to_serve IS 'How long bootstrapped patterns took to be served.';
COMMENT ON COLUMN time_to_serve.took IS
    'From the arrival of the last event that earned it. Null if proposed, or once that expires.';
