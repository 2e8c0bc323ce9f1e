-- All that an entity stores beside its state and its events; `records.rs` lists the paths. Each database fills the gaps
-- in braces. A record that has a `rank` can be found by that among those of all keys.
CREATE TABLE qb_records (
    {owner},
    path {bytes} NOT NULL,
    rank {bytes},
    value {text} NOT NULL,
    PRIMARY KEY ({owner_key}, path)
){strict};
CREATE INDEX qb_records_by_rank ON qb_records (entities, rank, key) WHERE rank IS NOT NULL;

-- The indexes whose entries agree with this state. Only the search for stale entries says `indexes >= ''`, so no other
-- is planned on this index.
ALTER TABLE qb_state ADD indexes {text} NOT NULL DEFAULT '';
CREATE INDEX qb_state_by_indexes ON qb_state (entities, indexes) WHERE indexes >= '';
