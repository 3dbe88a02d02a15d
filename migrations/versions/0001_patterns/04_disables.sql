-- The kill switch.

CREATE TABLE pattern_disable_events (
    id            uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    event_id      uuid NOT NULL UNIQUE DEFAULT gen_random_uuid(),
    event_type    text NOT NULL DEFAULT 'disabled'
        CHECK (event_type IN ('disabled', 're_enabled')),
    pattern_id    uuid REFERENCES learned_patterns,
    pattern_class text,
    reason        text NOT NULL CHECK (btrim(reason) <> ''),
    actor         text NOT NULL CHECK (btrim(actor) <> ''),
    event_at      timestamptz NOT NULL DEFAULT now(),
    created_at    timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- Dates play no part in which row wins, so a disable always takes effect.
    position      bigint GENERATED ALWAYS AS IDENTITY,
    target        text GENERATED ALWAYS AS
        (coalesce(pattern_id::text, lower(btrim(pattern_class)))) STORED,
    token         text,
    CONSTRAINT names_a_pattern_or_a_class CHECK (target IS NOT NULL)
);
CREATE INDEX disables_by_target ON pattern_disable_events (target, position);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON pattern_disable_events
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();
COMMENT ON TABLE pattern_disable_events IS
    'Disables and re-enables. Insert a row to stop a pattern. Append-only.';
COMMENT ON COLUMN pattern_disable_events.pattern_class IS
    'A kind or a domain. It hides every such pattern without retiring it.';
COMMENT ON COLUMN pattern_disable_events.position IS
    'The order of writing. For each target, the last row wins.';
COMMENT ON COLUMN pattern_disable_events.target IS 'The pattern''s id, or else the class.';
COMMENT ON COLUMN pattern_disable_events.token IS
    'The name of the token behind the actor. Null for a row that was written in SQL.';

-- A typo in a kill switch must not pass in silence.
CREATE FUNCTION warn_of_empty_class() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM learned_patterns WHERE NEW.target IN (kind, domain_id)) THEN
        RAISE WARNING 'no pattern has the kind or domain "%"', NEW.target;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER warn_of_empty_class AFTER INSERT ON pattern_disable_events
    FOR EACH ROW WHEN (NEW.pattern_id IS NULL) EXECUTE FUNCTION warn_of_empty_class();

-- A plain view, so there is nothing to refresh.
CREATE VIEW disabled_patterns_current AS
SELECT id, event_id, event_type, pattern_id, pattern_class, reason, actor, event_at, created_at,
       position, target
FROM pattern_disable_events d
WHERE event_type = 'disabled' AND NOT EXISTS (
    SELECT FROM pattern_disable_events later
    WHERE later.target = d.target AND later.position > d.position);
COMMENT ON VIEW disabled_patterns_current IS 'The disables that are in force.';
