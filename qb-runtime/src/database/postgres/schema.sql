CREATE TABLE qb_store (
    format integer NOT NULL,
    shards integer NOT NULL
);
INSERT INTO qb_store VALUES (1, 256);

-- Each value stands for a block of ids. A cache would let a later commit on another connection get lower ones.
CREATE SEQUENCE qb_ids START 65536 INCREMENT 65536 CACHE 1;

CREATE TABLE qb_entities (
    name text COLLATE "C" PRIMARY KEY,
    claimed_by bigint
);

CREATE TABLE qb_writers (
    writer bigint NOT NULL,
    entities text COLLATE "C" NOT NULL,
    last_commit bigint NOT NULL,
    used timestamptz NOT NULL,
    PRIMARY KEY (writer, entities)
);

CREATE TABLE qb_state (
    entities text COLLATE "C" NOT NULL,
    shard smallint NOT NULL,
    key bytea NOT NULL,
    revision bigint NOT NULL,
    version bigint NOT NULL,
    state text NOT NULL,
    PRIMARY KEY (entities, shard, key)
) WITH (fillfactor = 80);

CREATE TABLE qb_events (
    entities text COLLATE "C" NOT NULL,
    shard smallint NOT NULL,
    key bytea NOT NULL,
    id bigint NOT NULL,
    due bigint NOT NULL,
    tries bigint NOT NULL,
    sender bytea,
    reminder bytea,
    cause bytea,
    wire text NOT NULL,
    event text NOT NULL,
    PRIMARY KEY (entities, shard, key, id)
) WITH (vacuum_truncate = false);
CREATE INDEX qb_events_waiting ON qb_events (entities, shard, key) WHERE due = 0 AND cause IS NULL;
CREATE INDEX qb_events_due ON qb_events (entities, due, id) WHERE due > 0;
CREATE INDEX qb_events_due_by_shard ON qb_events (entities, shard, due, id) WHERE due > 0;
-- It says `<>` so that the query which needs it cannot be planned on one of the two above.
CREATE INDEX qb_events_retried ON qb_events (entities, shard, key, due) WHERE due <> 0 AND sender IS NOT NULL;
CREATE UNIQUE INDEX qb_events_reminder ON qb_events (entities, shard, key, reminder) WHERE reminder IS NOT NULL;
CREATE INDEX qb_events_set_aside ON qb_events (id, entities) WHERE cause IS NOT NULL;

CREATE TABLE qb_clusters (
    name text COLLATE "C" PRIMARY KEY,
    shards integer NOT NULL
);

-- One row for each name of entities that a process hosts.
CREATE TABLE qb_hosts (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    cluster text COLLATE "C" NOT NULL,
    entities text COLLATE "C" NOT NULL,
    process text COLLATE "C" NOT NULL,
    expires timestamptz NOT NULL,
    is_leaving boolean NOT NULL
) WITH (fillfactor = 50);
CREATE INDEX qb_hosts_entities ON qb_hosts (entities, id);

-- A cluster's shard is the `shard` of the tables above, modulo that cluster's number of shards.
CREATE TABLE qb_shards (
    entities text COLLATE "C" NOT NULL,
    shard integer NOT NULL,
    cluster text COLLATE "C" NOT NULL,
    epoch bigint NOT NULL,
    host bigint,
    PRIMARY KEY (entities, shard)
);
