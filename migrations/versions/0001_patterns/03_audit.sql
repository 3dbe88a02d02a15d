-- Who did what to a pattern: changes of status, and people's other decisions.

CREATE TABLE pattern_lifecycle_transitions (
    id                   uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    request_id           uuid NOT NULL DEFAULT gen_random_uuid(),
    pattern_id           uuid NOT NULL REFERENCES learned_patterns,
    from_status          pattern_status NOT NULL,
    to_status            pattern_status NOT NULL CHECK (to_status <> from_status),
    transition_trigger   text NOT NULL,
    actor                text,
    reason               text,
    gate_snapshot        jsonb NOT NULL DEFAULT '{}',
    transition_at        timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- So that an old row cannot vouch for a new change.
    transaction_id       xid8 NOT NULL DEFAULT pg_current_xact_id(),
    token                text,
    transaction_began_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (pattern_id, request_id)
);
CREATE INDEX transitions_by_time ON pattern_lifecycle_transitions (transition_at);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON pattern_lifecycle_transitions
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();
COMMENT ON TABLE pattern_lifecycle_transitions IS
    'The audit: one row for each change of status. Append-only.';
COMMENT ON COLUMN pattern_lifecycle_transitions.request_id IS
    'Unique for each pattern. An imported row keeps its own.';
COMMENT ON COLUMN pattern_lifecycle_transitions.transition_trigger IS
    'The gate that the move went through.';
COMMENT ON COLUMN pattern_lifecycle_transitions.actor IS 'The name that a person stated, or gate.';
COMMENT ON COLUMN pattern_lifecycle_transitions.gate_snapshot IS 'The numbers that the gate saw.';
COMMENT ON COLUMN pattern_lifecycle_transitions.transaction_id IS
    'Ties the row to its change of status. 0 for imported history.';
COMMENT ON COLUMN pattern_lifecycle_transitions.token IS
    'The name of the token behind the actor. Null for a gate''s own move, or one made in SQL.';
COMMENT ON COLUMN pattern_lifecycle_transitions.transaction_began_at IS
    'Tells that transaction from one with the same id on another server.';

-- The time is compared too: after a restore, a new server counts through transaction ids that old
-- rows already have.
CREATE FUNCTION require_audit() RETURNS trigger LANGUAGE plpgsql AS $$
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
CREATE CONSTRAINT TRIGGER require_audit AFTER UPDATE ON learned_patterns
    DEFERRABLE INITIALLY DEFERRED
    FOR EACH ROW WHEN (OLD.status <> NEW.status) EXECUTE FUNCTION require_audit();

CREATE TABLE operator_actions (
    id         uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    action     text NOT NULL,
    -- The name that the person stated.
    actor      text NOT NULL CHECK (btrim(actor) <> ''),
    token      text,
    reason     text NOT NULL CHECK (btrim(reason) <> ''),
    pattern_id uuid REFERENCES learned_patterns,
    -- These rows can never be erased, so no text belongs here.
    detail     jsonb NOT NULL DEFAULT '{}',
    acted_at   timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX actions_by_pattern ON operator_actions (pattern_id);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON operator_actions
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();
COMMENT ON TABLE operator_actions IS
    'Decisions besides changes of status: pin, edit, forget, import. Append-only.';
COMMENT ON COLUMN operator_actions.token IS 'The name of the token behind the actor.';
COMMENT ON COLUMN operator_actions.detail IS 'Ids and numbers, never session text.';
