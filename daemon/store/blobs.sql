-- name: blob
SELECT size, content FROM blobs WHERE cid = $1;

-- name: held_blob
SELECT blobs.size, content FROM holdings JOIN blobs ON blobs.cid = holdings.cid
WHERE holdings.cid = $1 AND owner = $2;

-- name: any_held_blob
SELECT size, content FROM blobs WHERE cid = $1 AND EXISTS (SELECT 1 FROM holdings WHERE cid = $1);

-- name: holding
SELECT size, needed_by FROM holdings WHERE cid = $1 AND owner = $2;

-- name: any_holding
SELECT size FROM holdings WHERE cid = $1 LIMIT 1;

-- Sending a blob again mends a damaged one.
-- name: add_blob
INSERT INTO blobs (cid, size, content) VALUES ($1, $2, $3)
ON CONFLICT (cid) DO UPDATE SET content = excluded.content, unheld_us = NULL
WHERE blobs.unheld_us IS NOT NULL OR blobs.content <> excluded.content;

-- name: add_holding
INSERT INTO holdings (id, cid, owner, size, keep_until_us)
VALUES ((SELECT coalesce(max(id), 0) + 1 FROM holdings), $1, $2, $3, $4);

-- name: keep_holding
UPDATE holdings
SET needed_by = needed_by + $4, keep_until_us = greatest(keep_until_us, $3)
WHERE cid = $1 AND owner = $2;

-- One that its owner has asked to keep for longer is left as it is.
-- name: shorten_holding
UPDATE holdings SET keep_until_us = $3 WHERE cid = $1 AND owner = $2 AND keep_until_us <= $4;

-- name: remove_holding
DELETE FROM holdings WHERE cid = $1 AND owner = $2;

-- name: remove_small_blob
DELETE FROM blobs WHERE cid = $1 AND content IS NOT NULL;

-- name: mark_unheld
UPDATE blobs SET unheld_us = $2 WHERE cid = $1;

-- Not one that this very transaction marked.
-- name: take_unheld
DELETE FROM blobs
WHERE cid = (SELECT cid FROM blobs WHERE unheld_us IS NOT NULL AND unheld_us <> $1
             ORDER BY unheld_us LIMIT 1)
RETURNING cid;

-- name: expired_holding
SELECT cid, owner, size FROM holdings WHERE needed_by = 0 AND keep_until_us < $1 LIMIT 1;

-- name: holdings
SELECT id, cid, size, CASE WHEN needed_by = 0 THEN keep_until_us END AS expires_us
FROM holdings WHERE owner = $1 AND id > $2 ORDER BY id LIMIT $3;
