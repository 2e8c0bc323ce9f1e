DROP TRIGGER IF EXISTS qb_state_edited;

-- An edit by hand gets a new revision too, so that an entity which is awake does not overwrite it. Its
-- index entries are then stale.
CREATE TRIGGER qb_state_edited AFTER UPDATE OF version, state ON qb_state WHEN new.revision = old.revision
BEGIN
    UPDATE qb_store SET last_id = last_id + 1;
    UPDATE qb_state SET revision = (SELECT last_id FROM qb_store), indexes = '' WHERE entities = new.entities AND key = new.key;
END;
