-- Checks of what an agent does against what is served.

CREATE TABLE warnings (
    session_id      text,
    pattern_id      uuid,
    project         text NOT NULL,
    rule            text NOT NULL CHECK (rule IN ('superseded_command', 'missing_companion')),
    subject         text NOT NULL,
    after_time      timestamptz NOT NULL,
    after_arrival   bigint NOT NULL,
    events_examined bigint NOT NULL DEFAULT 0,
    warned_at       timestamptz NOT NULL DEFAULT now(),
    corrected_at    timestamptz,
    PRIMARY KEY (session_id, pattern_id)
);
CREATE INDEX warnings_by_age ON warnings (warned_at);
COMMENT ON TABLE warnings IS 'A session was told that it went against a pattern. Kept for 7 days.';
COMMENT ON COLUMN warnings.subject IS 'The job to do the new way, or the file to edit.';
COMMENT ON COLUMN warnings.after_time IS 'The time of the session''s last event before it.';
COMMENT ON COLUMN warnings.after_arrival IS 'The same event''s place among events.arrival.';
COMMENT ON COLUMN warnings.events_examined IS 'sessions.events_seen at the last look for a remedy.';
COMMENT ON COLUMN warnings.corrected_at IS 'Null unless the session then put it right.';

CREATE TABLE compliance_requests (
    key           uuid PRIMARY KEY,
    session_id    text,
    project       text,
    request       jsonb NOT NULL,
    received_at   timestamptz NOT NULL DEFAULT clock_timestamp(),
    claimed_until timestamptz
);
CREATE INDEX compliance_in_turn ON compliance_requests (received_at);
COMMENT ON TABLE compliance_requests IS 'ONEX requests that await an answer, with redacted code.';
COMMENT ON COLUMN compliance_requests.key IS 'That of its event.';
COMMENT ON COLUMN compliance_requests.claimed_until IS 'Until then a worker is answering it.';
