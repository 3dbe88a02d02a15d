-- The outbox, and what the Kafka door remembers.
--
-- Triggers fill the outbox, so that it covers every writer: any process, the CLI and psql.

CREATE TABLE publishing (
    switched_on boolean PRIMARY KEY DEFAULT true CHECK (switched_on),
    renewed_at  timestamptz NOT NULL DEFAULT now()
);
COMMENT ON TABLE publishing IS
    'Holds one row while this database is run with Kafka, which switches the outbox on.';

CREATE TABLE outbox (
    position    bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id          uuid NOT NULL,
    type        text NOT NULL,
    subject     text NOT NULL,
    data        jsonb NOT NULL,
    occurred_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
COMMENT ON TABLE outbox IS
    'Messages that wait for Kafka. Triggers fill it, and the relay empties it.';
COMMENT ON COLUMN outbox.subject IS
    'The message''s key. One subject''s rows go out in the order of their positions.';

CREATE FUNCTION publish(id uuid, type text, subject text, data jsonb) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO outbox (id, type, subject, data) SELECT id, type, subject, data FROM publishing
$$;

CREATE TABLE transition_requests (
    pattern_id     uuid,
    request_id     uuid,
    to_status      pattern_status NOT NULL,
    correlation_id uuid,
    received_at    timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (pattern_id, request_id)
);
COMMENT ON TABLE transition_requests IS
    'Commands from Kafka that were carried out, so that none is obeyed twice.';

CREATE FUNCTION publish_transition() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM publish(NEW.id, 'tenure.pattern.transitioned', p.id::text,
        to_jsonb(NEW) - 'transaction_id' || jsonb_build_object(
            'project', p.project_scope,
            'pattern_signature', p.pattern_signature,
            -- A reason that was written by hand has no limit, and a Kafka message has.
            'reason', left(NEW.reason, 2000),
            'request_id', coalesce(asked.request_id, NEW.request_id),
            'correlation_id', asked.correlation_id))
    FROM learned_patterns p LEFT JOIN LATERAL (
        -- now() is when the transaction began, so this finds the command that it is carrying out.
        SELECT * FROM transition_requests
        WHERE (pattern_id, to_status, received_at) = (p.id, NEW.to_status, now()) LIMIT 1
    ) asked ON true
    WHERE p.id = NEW.pattern_id;
    RETURN NULL;
END $$;
-- Another system's history is no news.
CREATE TRIGGER publish_transition AFTER INSERT ON pattern_lifecycle_transitions
    FOR EACH ROW WHEN (NEW.transaction_id <> '0') EXECUTE FUNCTION publish_transition();

CREATE FUNCTION publish_new_pattern() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM publish(gen_random_uuid(), 'tenure.pattern.stored', NEW.id::text, jsonb_build_object(
        'project', NEW.project_scope, 'signature_hash', NEW.signature_hash,
        'domain_id', NEW.domain_id, 'version', NEW.version));
    RETURN NULL;
END $$;
CREATE TRIGGER publish_new_pattern AFTER INSERT ON learned_patterns
    FOR EACH ROW EXECUTE FUNCTION publish_new_pattern();

-- Switching a class changes what is served without a transition.
CREATE FUNCTION publish_class_switch() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM publish(NEW.id, 'tenure.class.switched', NEW.target, '{}');
    RETURN NULL;
END $$;
CREATE TRIGGER publish_class_switch AFTER INSERT ON pattern_disable_events
    FOR EACH ROW WHEN (NEW.pattern_id IS NULL) EXECUTE FUNCTION publish_class_switch();

CREATE TABLE skipped_messages (
    topic   text,
    reason  text,
    count   bigint NOT NULL,
    last_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (topic, reason)
);
COMMENT ON TABLE skipped_messages IS 'Counts of valid Kafka messages that carried no signal.';
