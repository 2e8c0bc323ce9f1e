-- An edit by hand gets a new revision too, so that an entity which is awake does not overwrite it. Commits take
-- revisions a block apart, so the next number is unused, and the editor needs no right on the sequence.
CREATE OR REPLACE FUNCTION qb_state_edited() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    new.revision := old.revision + 1;
    RETURN new;
END $$;
CREATE TRIGGER qb_state_edited BEFORE UPDATE OF version, state ON qb_state
    FOR EACH ROW WHEN (new.revision = old.revision) EXECUTE FUNCTION qb_state_edited();
