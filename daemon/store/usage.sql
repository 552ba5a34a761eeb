-- name: receipt_line
SELECT quantity, time_us, load_us, estimated_uj FROM receipts
WHERE job = $1 AND generation = $2 AND device = $3;

-- name: add_to_receipt
INSERT INTO receipts (job, generation, device, resource, is_simulated, quantity, time_us, load_us,
                      estimated_uj, cost, unpaid)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
ON CONFLICT (job, generation, device) DO UPDATE
SET quantity = receipts.quantity + $6, time_us = receipts.time_us + $7,
    load_us = receipts.load_us + $8, estimated_uj = receipts.estimated_uj + $9,
    cost = least(receipts.cost + $10, $12), unpaid = least(receipts.unpaid + $11, $12);

-- name: receipt
SELECT device, resource, is_simulated, sum(quantity) AS quantity, sum(time_us) AS time_us,
       sum(estimated_uj) AS estimated_uj, sum(cost) AS cost, sum(unpaid) AS unpaid
FROM receipts WHERE job = $1 GROUP BY resource, device, is_simulated ORDER BY resource, device;

-- name: remove_receipt
DELETE FROM receipts WHERE job = $1;

-- name: add_to_usage
INSERT INTO usage (hour, node, device, owner, resource, is_simulated, quantity, time_us, load_us,
                   estimated_uj, cost)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
ON CONFLICT (hour, node, device, owner) DO UPDATE
SET quantity = usage.quantity + $7, time_us = usage.time_us + $8, load_us = usage.load_us + $9,
    estimated_uj = usage.estimated_uj + $10, cost = least(usage.cost + $11, $12);

-- name: add_to_counter
INSERT INTO counters (hour, node, device, risen_uj, working_uj) VALUES ($1, $2, $3, $4, $5)
ON CONFLICT (hour, node, device) DO UPDATE
SET risen_uj = counters.risen_uj + $4, working_uj = counters.working_uj + $5;

-- An hour's energy above rest is shared by load. $3 is the length of a period, $4 an owner or -1,
-- and $5 a node or NULL. A row with no owner is a counter, with what its shares come to.
-- name: usage
WITH shares AS (
    SELECT usage.*, CAST(working_uj * (load_us * 1.0
           / nullif(sum(load_us) OVER (PARTITION BY hour, node, device), 0)) AS INTEGER) AS share_uj
    FROM usage LEFT JOIN counters USING (hour, node, device) WHERE hour >= $1 AND hour < $2
), lines AS (
    SELECT hour, node, device, owner, resource, is_simulated, quantity, time_us, cost, share_uj,
           CASE WHEN share_uj IS NULL AND load_us > 0 THEN estimated_uj END AS estimated_uj,
           NULL AS risen_uj
    FROM shares WHERE $4 IN (-1, owner)
    UNION ALL
    SELECT hour, node, device, NULL, 0, 0, 0, 0, 0, 0, NULL, risen_uj
    FROM counters WHERE hour >= $1 AND hour < $2 AND $4 = -1
    UNION ALL
    SELECT hour, node, device, NULL, 0, 0, 0, 0, 0, share_uj, NULL, 0
    FROM shares WHERE share_uj IS NOT NULL AND $4 = -1
)
SELECT coalesce(nullif(substr(hour_text(hour), 1, CAST($3 AS INT)), ''), 'all') AS period,
       sellers.name AS node_name, device,
       owners.name AS owner_name, resource, is_simulated, sum(quantity) AS quantity,
       sum(time_us) AS time_us, sum(cost) AS cost, sum(share_uj) AS share_uj,
       sum(estimated_uj) AS estimated_uj, sum(risen_uj) AS risen_uj
FROM lines JOIN sellers ON sellers.id = node LEFT JOIN owners ON owners.id = owner
WHERE $5 IS NULL OR sellers.name = $5
GROUP BY period, node_name, owner_name, resource, device, is_simulated
ORDER BY period, node_name, owner_name, resource, device;
