-- What each transaction did to jobs, leases and receipts, noted by the server itself.
CREATE TABLE witnessed (
    what TEXT, job BIGINT, generation BIGINT, transaction xid8 DEFAULT pg_current_xact_id()
);

CREATE FUNCTION witness() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_TABLE_NAME = 'jobs' THEN
        INSERT INTO witnessed VALUES ('recorded', NEW.id, 0);
    ELSIF TG_TABLE_NAME = 'leases' THEN
        INSERT INTO witnessed VALUES ('released', OLD.job, OLD.generation);
    ELSIF EXISTS (SELECT FROM leases WHERE job = NEW.job AND generation = NEW.generation
                  AND node IN (SELECT id FROM sellers WHERE name ~ '^c[0-9]$')) THEN
        -- A coordinator's own node is paid as it goes, for as long as it has the lease.
        INSERT INTO witnessed VALUES ('metered', NEW.job, NEW.generation);
    ELSE
        INSERT INTO witnessed VALUES ('paid', NEW.job, NEW.generation);
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER witness AFTER UPDATE OF state, outputs, ended_us ON jobs FOR EACH ROW
    WHEN (NEW.ended_us IS NOT NULL OR OLD.ended_us IS NOT NULL) EXECUTE FUNCTION witness();
CREATE TRIGGER witness AFTER DELETE ON leases FOR EACH ROW EXECUTE FUNCTION witness();
CREATE TRIGGER witness AFTER INSERT OR UPDATE ON receipts FOR EACH ROW EXECUTE FUNCTION witness();
