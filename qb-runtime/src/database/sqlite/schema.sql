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
