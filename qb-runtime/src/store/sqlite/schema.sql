CREATE TABLE qb_store (
    format INTEGER NOT NULL,
    last_id INTEGER NOT NULL
) STRICT;
INSERT INTO qb_store VALUES (2, 0);

CREATE TABLE qb_entities (
    name TEXT PRIMARY KEY,
    last_commit INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE qb_state (
    entities TEXT NOT NULL,
    key BLOB NOT NULL,
    revision INTEGER NOT NULL,
    version INTEGER NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (entities, key)
) STRICT;
-- An edit by hand gets a new revision too, so that an entity which is awake does not overwrite it.
CREATE TRIGGER qb_state_edited AFTER UPDATE OF version, state ON qb_state WHEN new.revision = old.revision
BEGIN
    UPDATE qb_store SET last_id = last_id + 1;
    UPDATE qb_state SET revision = (SELECT last_id FROM qb_store) WHERE entities = new.entities AND key = new.key;
END;
