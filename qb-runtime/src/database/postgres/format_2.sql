-- From format 1 to 2. A new database is made in format 1, and comes this way too.
ALTER TABLE qb_events
    ADD status text COLLATE "C" NOT NULL DEFAULT 'ready',
    ADD touched bigint NOT NULL DEFAULT (extract(epoch FROM now()) * 1000000)::bigint,
    ADD crashes bigint NOT NULL DEFAULT 0,
    ADD sent bigint NOT NULL DEFAULT 0,
    ADD asker text,
    ADD period bigint,
    ADD trace text,
    ALTER wire TYPE text COLLATE "C";

DROP INDEX qb_events_waiting, qb_events_due, qb_events_due_by_shard, qb_events_retried;

-- An event that was set aside had stopped holding its sender up, and that stays so.
UPDATE qb_events SET status = CASE WHEN cause IS NULL THEN 'timed' ELSE 'given_up' END WHERE due > 0 OR cause IS NOT NULL;

-- A plan that is made while the table is empty is kept through a burst, so each query must have only one index that fits.
-- The queues are read in the order `id NULLS FIRST`, which the primary key cannot give.
CREATE INDEX qb_events_ready ON qb_events (entities, shard, key, id NULLS FIRST) WHERE status = 'ready';
CREATE INDEX qb_events_timed ON qb_events (entities, shard, key, due, id) WHERE status = 'timed';
-- Only the query that needs this index says `due > 0`, so no other is planned on it.
CREATE INDEX qb_events_due ON qb_events (entities, due, id) WHERE status = 'timed' AND due > 0;
CREATE INDEX qb_events_waiting ON qb_events (entities, shard, key, sender, id NULLS FIRST)
    WHERE status <> 'ready' AND status <> 'postponed' AND status <> 'given_up' AND sender IS NOT NULL;
CREATE INDEX qb_events_postponed ON qb_events (entities, shard, key, wire, id NULLS FIRST) WHERE status = 'postponed';
CREATE INDEX qb_events_unknown ON qb_events (entities, wire, id NULLS FIRST) WHERE status = 'unknown';
CREATE INDEX qb_events_set_aside_by_key ON qb_events (entities, shard, key, id NULLS FIRST) WHERE cause IS NOT NULL;

ALTER TABLE qb_events DROP CONSTRAINT qb_events_pkey, ADD PRIMARY KEY (id, entities);

-- An edit by hand gets a new revision too, so that an entity which is awake does not overwrite it. No commit gives a
-- negative one, and this needs no right to the sequence.
CREATE FUNCTION qb_state_edited() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.revision := -abs(OLD.revision) - 1;
    NEW.indexes := '';
    RETURN NEW;
END $$;

CREATE TRIGGER qb_state_edited BEFORE UPDATE OF version, state ON qb_state FOR EACH ROW
    WHEN (NEW.revision = OLD.revision) EXECUTE FUNCTION qb_state_edited();

-- Which of its tries a writer last committed. It knows that number even if it never heard the commit's own.
ALTER TABLE qb_writers ADD attempt bigint NOT NULL DEFAULT 0;

-- No host of the older release is running.
DELETE FROM qb_hosts;
CREATE UNIQUE INDEX qb_hosts_process ON qb_hosts (process, entities);

-- A key that was busy when its shard moved. It stays with this host, under this epoch, until the row is deleted.
CREATE TABLE qb_stragglers (
    entities text COLLATE "C" NOT NULL,
    key bytea NOT NULL,
    epoch bigint NOT NULL,
    host bigint NOT NULL,
    PRIMARY KEY (entities, key)
);

UPDATE qb_store SET format = 2;
