-- name: job_with_key
SELECT id, request_hash FROM jobs WHERE owner = $1 AND idempotency_key = $2;

-- name: earlier_result
SELECT id, outputs FROM jobs
WHERE owner = $1 AND result_key = $2 AND state = 'completed'
ORDER BY id DESC LIMIT 1;

-- name: add_job
INSERT INTO jobs (id, owner, state, line, spec, manifest, signature, idempotency_key, request_hash,
                  result_key, created_us, deadline_us, expires_us)
VALUES ($12, $1, 'queued', $2, $3, $4, $5, $6, $7, $8, $9, $10, $11);

-- name: job
SELECT jobs.*, owners.name AS owner_name FROM jobs JOIN owners ON owners.id = jobs.owner
WHERE jobs.id = $1 AND $2 IN (0, jobs.owner);

-- name: ids_in_state
SELECT id FROM jobs WHERE state = $1 AND id < $2 ORDER BY id DESC LIMIT $3;

-- name: own_ids_in_state
SELECT id FROM jobs WHERE owner = $4 AND state = $1 AND id < $2 ORDER BY id DESC LIMIT $3;

-- name: end_job
UPDATE jobs
SET state = $2, reason = $3, outputs = $4, ended_us = $5, not_before_us = NULL,
    is_cached = $6, result_key = CASE WHEN $7 = 1 THEN result_key END,
    progress = CASE WHEN $2 = 'completed' THEN 1 ELSE progress END
WHERE id = $1;

-- name: set_outputs
UPDATE jobs SET outputs = $2 WHERE id = $1;

-- name: unended_job
SELECT restarts FROM jobs WHERE id = $1 AND ended_us IS NULL;

-- name: mark_cancelling
UPDATE jobs SET is_cancelling = 1, reason = 'it is being cancelled' WHERE id = $1;

-- name: add_log_line
INSERT INTO job_logs (job, number, time_us, text)
VALUES ($1, (SELECT coalesce(max(number), 0) + 1 FROM job_logs WHERE job = $1), $2, $3);

-- name: log_lines
SELECT number, time_us, text FROM job_logs WHERE job = $1 AND number > $2 ORDER BY number LIMIT $3;

-- name: take_old_job
DELETE FROM jobs WHERE id = (SELECT id FROM jobs WHERE ended_us < $1 ORDER BY ended_us LIMIT 1)
RETURNING id;

-- name: remove_log
DELETE FROM job_logs WHERE job = $1;
