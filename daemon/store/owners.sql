-- name: owner
SELECT * FROM owners WHERE id = $1;

-- name: owner_named
SELECT id FROM owners WHERE name = $1;

-- name: owners
SELECT * FROM owners WHERE $1 IN (0, id) ORDER BY name;

-- name: add_owner
INSERT INTO owners (id, name, max_priority)
VALUES ((SELECT coalesce(max(id), 0) + 1 FROM owners), $1, $2) ON CONFLICT (name) DO NOTHING;

-- name: set_caps
UPDATE owners
SET weight = $2, max_priority = $3, max_gpus = $4, max_queued = $5, max_stored_bytes = $6,
    max_run_us = $7
WHERE id = $1;

-- name: set_owner_use
UPDATE owners SET queued = $2, stored_bytes = $3, recent_use = $4, used_us = $5 WHERE id = $1;

-- name: count_access
SELECT (SELECT count(*) FROM owners) AS owners, (SELECT count(*) FROM tokens) AS tokens;

-- name: add_token
INSERT INTO tokens (id, hash, owner, role, name, created_us, expires_us)
VALUES ($1, $2, (SELECT id FROM owners WHERE name = $3), $4, $5, $6, $7);

-- name: tokens
SELECT tokens.*, owners.name AS owner_name, owners.max_stored_bytes, owners.max_run_us
FROM tokens JOIN owners ON owners.id = tokens.owner
WHERE $1 IS NULL OR tokens.id = $1
ORDER BY created_us, tokens.id;

-- name: other_administrator
SELECT id FROM tokens
WHERE role = 'admin' AND id <> $1 AND (expires_us IS NULL OR expires_us > $2)
LIMIT 1;

-- name: remove_token
DELETE FROM tokens WHERE id = $1;
