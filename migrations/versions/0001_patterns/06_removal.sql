-- What stays of expired and forgotten events, so that they cannot come back.

CREATE TABLE expired_keys (key uuid PRIMARY KEY);
COMMENT ON TABLE expired_keys IS
    'Keys of removed events other than prompts, commands and files, to know a repeat by.';

CREATE TABLE forgotten_projects (
    project      text PRIMARY KEY,
    forgotten_at timestamptz NOT NULL DEFAULT now()
);
COMMENT ON TABLE forgotten_projects IS
    'Projects that were erased. Their events from before then are dropped.';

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
