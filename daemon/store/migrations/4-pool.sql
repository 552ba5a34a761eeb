-- One row, which every write reads first.
CREATE TABLE pool (
    last_job INTEGER NOT NULL,
    last_posting INTEGER NOT NULL,
    last_entry INTEGER NOT NULL,     -- of the market's journal
    snapshot_entry INTEGER NOT NULL, -- the last that its snapshot includes
    last_change INTEGER NOT NULL,    -- of the nodes and their leases
    identity TEXT,                   -- these two for a folder of blobs that coordinators share
    blob_folder TEXT
);
INSERT INTO pool (last_job, last_posting, last_entry, snapshot_entry, last_change)
VALUES ((SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'jobs'),
        (SELECT coalesce(max(id), 0) FROM postings),
        (SELECT coalesce(max(id), 0) FROM market_journal), 0, 0);

ALTER TABLE nodes ADD COLUMN instance TEXT NOT NULL DEFAULT ''; -- of its data folder
ALTER TABLE nodes ADD COLUMN secret TEXT NOT NULL DEFAULT '';   -- with which the pool calls it
ALTER TABLE nodes ADD COLUMN owner INTEGER NOT NULL DEFAULT 0;  -- whose token joined it
ALTER TABLE nodes ADD COLUMN flags INTEGER NOT NULL DEFAULT 0;  -- those of roster.h
ALTER TABLE nodes ADD COLUMN seen_us INTEGER NOT NULL DEFAULT 0;
ALTER TABLE nodes ADD COLUMN last_batch INTEGER NOT NULL DEFAULT 0; -- of its news, in this epoch
ALTER TABLE nodes ADD COLUMN last_change INTEGER NOT NULL DEFAULT 0;
ALTER TABLE nodes ADD COLUMN description TEXT; -- JSON, as are the rest; NULL once it is forgotten
ALTER TABLE nodes ADD COLUMN report TEXT;
ALTER TABLE nodes ADD COLUMN cached TEXT;
ALTER TABLE nodes ADD COLUMN models TEXT;
CREATE INDEX nodes_by_change ON nodes (last_change);

-- What each node is doing. A job has several if it is distributed, or is run a second time.
CREATE TABLE leases (
    node INTEGER NOT NULL, -- the id of its seller
    job INTEGER NOT NULL,
    generation INTEGER NOT NULL,
    owner INTEGER NOT NULL,
    priority INTEGER NOT NULL,
    purpose INTEGER NOT NULL,
    rank INTEGER NOT NULL,
    shift INTEGER NOT NULL, -- the first of the jobs that were leased with it, on one grant
    leased_us INTEGER NOT NULL,
    likeness INTEGER NOT NULL,
    hourly INTEGER NOT NULL,
    cores INTEGER NOT NULL,
    memory INTEGER NOT NULL,
    gpus INTEGER NOT NULL,
    gpu_memory INTEGER NOT NULL,
    shares_gpus INTEGER NOT NULL,
    stop INTEGER NOT NULL DEFAULT 0,
    stopped_us INTEGER NOT NULL DEFAULT 0,
    meeting TEXT, -- where a rank finds the first
    PRIMARY KEY (node, job, generation)
) WITHOUT ROWID;

ALTER TABLE jobs DROP COLUMN gpu_count;
ALTER TABLE jobs ADD COLUMN checkpoints TEXT; -- JSON: {NAME: CID}, which it holds
ALTER TABLE jobs ADD COLUMN claim TEXT;       -- JSON: what a stranger's node made of it
