-- The event itself comes last and is in no index, so that a large one slows no search.
CREATE TABLE qb_events (
    id INTEGER PRIMARY KEY,
    entities TEXT NOT NULL,
    key BLOB NOT NULL,
    status TEXT NOT NULL DEFAULT 'ready',
    due INTEGER NOT NULL,
    touched INTEGER NOT NULL DEFAULT 0,
    tries INTEGER NOT NULL,
    crashes INTEGER NOT NULL DEFAULT 0,
    sent INTEGER NOT NULL DEFAULT 0,
    sender BLOB,
    reminder BLOB,
    asker TEXT,
    period INTEGER,
    trace TEXT,
    cause TEXT,
    wire TEXT NOT NULL,
    event TEXT NOT NULL
) STRICT;

CREATE INDEX qb_events_ready ON qb_events (entities, key) WHERE status = 'ready';
CREATE INDEX qb_events_timed ON qb_events (entities, key, due) WHERE status = 'timed';
CREATE INDEX qb_events_due ON qb_events (entities, due) WHERE status = 'timed';
CREATE INDEX qb_events_waiting ON qb_events (entities, key, sender)
    WHERE status <> 'ready' AND status <> 'postponed' AND status <> 'given_up' AND sender IS NOT NULL;
CREATE INDEX qb_events_postponed ON qb_events (entities, key, wire) WHERE status = 'postponed';
CREATE INDEX qb_events_unknown ON qb_events (entities, wire) WHERE status = 'unknown';
CREATE UNIQUE INDEX qb_events_reminder ON qb_events (entities, key, reminder) WHERE reminder IS NOT NULL;
CREATE INDEX qb_events_set_aside ON qb_events (id) WHERE cause IS NOT NULL;
CREATE INDEX qb_events_set_aside_by_key ON qb_events (entities, key) WHERE cause IS NOT NULL;
