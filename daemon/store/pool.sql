-- name: pool
SELECT last_job, last_posting, last_entry, snapshot_entry, last_change, identity, blob_folder,
       (SELECT max(version) FROM schema_versions) AS version
FROM pool;

-- name: set_counts
UPDATE pool
SET last_job = $1, last_posting = $2, last_entry = $3, snapshot_entry = $4, last_change = $5;

-- name: set_blob_folder
UPDATE pool SET identity = $1, blob_folder = $2;

-- name: changed_nodes
SELECT nodes.*, sellers.id, provider, region FROM nodes JOIN sellers ON sellers.name = nodes.name
WHERE last_change > $1;

-- name: changed_leases
SELECT leases.* FROM nodes JOIN sellers ON sellers.name = nodes.name
JOIN leases ON leases.node = sellers.id
WHERE last_change > $1 ORDER BY leased_us, shift, job;

-- name: add_node
INSERT INTO nodes (name, epoch) VALUES ($1, 0) ON CONFLICT (name) DO NOTHING;

-- name: node
SELECT nodes.*, sellers.id, provider, region FROM nodes JOIN sellers ON sellers.name = nodes.name
WHERE nodes.name = $1;

-- name: set_node
UPDATE nodes
SET state = $2, epoch = $3, lease_until_us = $4, flags = $5, seen_us = $6, last_batch = $7,
    last_change = $8, instance = $9, secret = $10, owner = $11
WHERE name = $1;

-- name: set_node_description
UPDATE nodes SET description = $2 WHERE name = $1;

-- name: set_node_report
UPDATE nodes SET report = $2 WHERE name = $1;

-- name: set_node_cached
UPDATE nodes SET cached = $2 WHERE name = $1;

-- name: set_node_models
UPDATE nodes SET models = $2 WHERE name = $1;

-- name: add_lease
INSERT INTO leases (node, job, generation, owner, priority, purpose, rank, shift, leased_us,
                    likeness, hourly, cores, memory, gpus, gpu_memory, shares_gpus)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16);

-- name: set_lease
UPDATE leases SET stop = $4, stopped_us = $5, meeting = $6
WHERE node = $1 AND job = $2 AND generation = $3;

-- name: remove_lease
DELETE FROM leases WHERE node = $1 AND job = $2 AND generation = $3;
