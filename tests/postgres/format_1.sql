-- A store of format 1, from pg_dump --inserts, without its comments, its settings and the name of its schema.
-- The cluster's tables, at the end, are empty and as the store makes them.
CREATE TABLE qb_entities (
    name text NOT NULL COLLATE pg_catalog."C",
    claimed_by bigint
);
CREATE TABLE qb_events (
    entities text NOT NULL COLLATE pg_catalog."C",
    shard smallint NOT NULL,
    key bytea NOT NULL,
    id bigint NOT NULL,
    due bigint NOT NULL,
    tries bigint NOT NULL,
    sender bytea,
    reminder bytea,
    cause bytea,
    wire text NOT NULL,
    event text NOT NULL
)
WITH (vacuum_truncate='false');
CREATE SEQUENCE qb_ids
    START WITH 65536
    INCREMENT BY 65536
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE qb_state (
    entities text NOT NULL COLLATE pg_catalog."C",
    shard smallint NOT NULL,
    key bytea NOT NULL,
    revision bigint NOT NULL,
    version bigint NOT NULL,
    state text NOT NULL
)
WITH (fillfactor='80');
CREATE TABLE qb_store (
    format integer NOT NULL,
    shards integer NOT NULL
);
CREATE TABLE qb_writers (
    writer bigint NOT NULL,
    entities text NOT NULL COLLATE pg_catalog."C",
    last_commit bigint NOT NULL,
    used timestamp with time zone NOT NULL
);
INSERT INTO qb_entities VALUES ('logbooks', -8762207125933067462);
INSERT INTO qb_events VALUES ('logbooks', 233, '\x62', 9000001, 0, 0, '\x6c6f67626f6f6b732f61', NULL, NULL, 'line', '"one"');
INSERT INTO qb_events VALUES ('logbooks', 233, '\x62', 9000002, 0, 0, '\x6c6f67626f6f6b732f61', NULL, NULL, 'line', '"two"');
INSERT INTO qb_events VALUES ('logbooks', 190, '\x63', 3, 0, 6, '\x6c6f67626f6f6b732f61', NULL, '\x70616e69636b65642061742074657374732f64757261626c652f6c6f67626f6f6b2e72733a32353a393a2021626164', 'line', '"!bad"');
INSERT INTO qb_events VALUES ('logbooks', 192, '\x61', 11, 1700000000000000, 0, NULL, '\x736f6f6e', NULL, 'line', '"reminded"');
INSERT INTO qb_state VALUES ('logbooks', 192, '\x61', 1, 1, '["kept"]');
INSERT INTO qb_store VALUES (1, 256);
SELECT pg_catalog.setval('qb_ids', 9043968, true);
ALTER TABLE ONLY qb_entities
    ADD CONSTRAINT qb_entities_pkey PRIMARY KEY (name);
ALTER TABLE ONLY qb_events
    ADD CONSTRAINT qb_events_pkey PRIMARY KEY (entities, shard, key, id);
ALTER TABLE ONLY qb_state
    ADD CONSTRAINT qb_state_pkey PRIMARY KEY (entities, shard, key);
ALTER TABLE ONLY qb_writers
    ADD CONSTRAINT qb_writers_pkey PRIMARY KEY (writer, entities);
CREATE INDEX qb_events_due ON qb_events USING btree (entities, due, id) WHERE (due > 0);
CREATE INDEX qb_events_due_by_shard ON qb_events USING btree (entities, shard, due, id) WHERE (due > 0);
CREATE UNIQUE INDEX qb_events_reminder ON qb_events USING btree (entities, shard, key, reminder) WHERE (reminder IS NOT NULL);
CREATE INDEX qb_events_retried ON qb_events USING btree (entities, shard, key, due) WHERE ((due <> 0) AND (sender IS NOT NULL));
CREATE INDEX qb_events_set_aside ON qb_events USING btree (id, entities) WHERE (cause IS NOT NULL);
CREATE INDEX qb_events_waiting ON qb_events USING btree (entities, shard, key) WHERE ((due = 0) AND (cause IS NULL));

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
