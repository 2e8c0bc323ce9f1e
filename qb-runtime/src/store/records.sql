-- What an entity can store beside its state. This release writes none of it, and later ones need no migration to do so.
-- Each database fills the gaps in braces. Bytes that are compared are encoded so that their order is the values'.

-- A `Map` or a `Log`. A log's rows are those from `first_row` up to `length`.
CREATE TABLE qb_collections (
    {owner},
    name {text} NOT NULL,
    first_row {integer} NOT NULL,
    length {integer} NOT NULL,
    PRIMARY KEY ({owner_key}, name)
){strict};

CREATE TABLE qb_rows (
    {owner},
    collection {text} NOT NULL,
    row_key {bytes} NOT NULL,
    value {text} NOT NULL,
    PRIMARY KEY ({owner_key}, collection, row_key)
){strict};

-- `filled_to` is the last key that the filling has reached, or NULL once it is done.
CREATE TABLE qb_indexes (
    entities {text} NOT NULL,
    name {text} NOT NULL,
    version {integer} NOT NULL,
    filled_to {bytes},
    PRIMARY KEY (entities, name)
){strict};

-- A key that was written by a program without this index is stale, and has no value.
CREATE TABLE qb_index_entries (
    {owner},
    name {text} NOT NULL,
    value {bytes},
    PRIMARY KEY ({owner_key}, name)
){strict};
CREATE INDEX qb_index_entries_by_value ON qb_index_entries (entities, name, value, key);

-- The ids of requests that may be repeated. `reply` is NULL while a run is under way, and after `forget`.
CREATE TABLE qb_requests (
    {owner},
    id {bytes} NOT NULL,
    expires {integer},
    fingerprint {bytes} NOT NULL,
    reply {text},
    PRIMARY KEY ({owner_key}, id)
){strict};
CREATE INDEX qb_requests_expiry ON qb_requests (entities, expires) WHERE expires IS NOT NULL;

-- A workflow that has not ended. `cause` says why it is paused.
CREATE TABLE qb_runs (
    {owner},
    run {integer} NOT NULL,
    workflow {text} NOT NULL,
    status {text} NOT NULL,
    began {integer} NOT NULL,
    request_id {bytes},
    asker {text},
    trace {text},
    cause {bytes},
    request {text} NOT NULL,
    PRIMARY KEY ({owner_key}, run)
){strict};
CREATE INDEX qb_runs_by_status ON qb_runs (entities, status, began);

-- A run's journal, in the order in which it was stored: the start of each step, its answer, and its undo.
CREATE TABLE qb_steps (
    {owner},
    run {integer} NOT NULL,
    position {integer} NOT NULL,
    kind {text} NOT NULL,
    name {bytes} NOT NULL,
    occurrence {integer} NOT NULL,
    stored {integer} NOT NULL,
    value {text},
    PRIMARY KEY ({owner_key}, run, position)
){strict};
