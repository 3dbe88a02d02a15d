-- What comes in, and the sessions that it belongs to.

CREATE TABLE events (
    key         uuid PRIMARY KEY,
    arrival     bigint GENERATED ALWAYS AS IDENTITY,
    source      text NOT NULL,
    event_id    text NOT NULL,
    type        text NOT NULL,
    session_id  text,
    project     text,
    occurred_at timestamptz NOT NULL,
    received_at timestamptz NOT NULL DEFAULT now(),
    data        jsonb NOT NULL
)
-- By default a fifth of the table would be dead rows before their space was used again.
WITH (autovacuum_vacuum_scale_factor = 0.05);
CREATE INDEX events_by_session ON events (session_id, occurred_at, arrival);
CREATE INDEX events_by_receipt ON events (received_at);
COMMENT ON TABLE events IS 'Raw events, redacted. They expire after TENURE_RETENTION_DAYS.';
COMMENT ON COLUMN events.key IS
    'A hash of source and event_id. It forbids handling an event twice.';
COMMENT ON COLUMN events.arrival IS 'The order in which events came.';
COMMENT ON COLUMN events.occurred_at IS 'The time that the sender stated.';
COMMENT ON COLUMN events.received_at IS 'When it came. Retention counts from this.';

CREATE TABLE sessions (
    session_id              text PRIMARY KEY,
    project                 text,
    events_seen             bigint NOT NULL DEFAULT 0,
    events_learned          bigint NOT NULL DEFAULT 0,
    last_arrival_at         timestamptz NOT NULL DEFAULT now(),
    -- Lets a session that never falls quiet be learned from time to time all the same.
    learned_at              timestamptz NOT NULL DEFAULT now(),
    source                  text,
    cwd                     text,
    active_at               timestamptz,
    derived_outcome         session_outcome,
    events_closed           bigint NOT NULL DEFAULT 0,
    -- These two are worked out when the session is closed, so that a guardrail never reads events.
    commands_run            integer,
    passed_by_editing_tests boolean NOT NULL DEFAULT false,
    expired_before          timestamptz,
    expired_through         timestamptz,
    forgotten_at            timestamptz
);
CREATE INDEX sessions_to_learn ON sessions (last_arrival_at) WHERE events_seen > events_learned;
CREATE INDEX sessions_to_close ON sessions (last_arrival_at) WHERE events_seen > events_closed;
COMMENT ON TABLE sessions IS 'One row for each session. It outlives the session''s events.';
COMMENT ON COLUMN sessions.events_seen IS
    'Events that have come. Learning and closing are due while this is ahead of theirs.';
COMMENT ON COLUMN sessions.events_learned IS 'events_seen when it was last learned from.';
COMMENT ON COLUMN sessions.source IS 'The host that ran the agent.';
COMMENT ON COLUMN sessions.cwd IS 'The folder in which it last did something.';
COMMENT ON COLUMN sessions.active_at IS 'The event time of its last prompt, command or file.';
COMMENT ON COLUMN sessions.derived_outcome IS
    'From its last test run. Worked out only if it was given or denied a pattern.';
COMMENT ON COLUMN sessions.events_closed IS 'events_seen when it was last closed.';
COMMENT ON COLUMN sessions.passed_by_editing_tests IS
    'Its tests went from failing to passing with edits to tests alone.';
COMMENT ON COLUMN sessions.expired_before IS
    'Its events that came before this are gone. Null while it has them all.';
COMMENT ON COLUMN sessions.expired_through IS
    'The event time up to which its prompts, commands and files count as repeats.';
COMMENT ON COLUMN sessions.forgotten_at IS
    'When it was erased. All its events are dropped from then on.';

CREATE TABLE dead_letters (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    digest      uuid NOT NULL UNIQUE,
    payload     text NOT NULL,
    reason      text NOT NULL,
    sender      jsonb NOT NULL,
    origin      text NOT NULL,
    received_at timestamptz NOT NULL DEFAULT now()
);
COMMENT ON TABLE dead_letters IS
    'Messages that could not be handled, redacted. They expire as events do.';
COMMENT ON COLUMN dead_letters.digest IS
    'A hash of payload and sender, so that a repeat is kept once.';
COMMENT ON COLUMN dead_letters.sender IS 'The name, scopes and projects of the token that sent it.';
COMMENT ON COLUMN dead_letters.origin IS 'http, or topic/partition@offset.';
