-- name: job_without_lease
SELECT * FROM jobs
WHERE state IN ('starting', 'running') AND id NOT IN (SELECT job FROM leases) LIMIT 1;

-- name: late_job
SELECT * FROM jobs INDEXED BY jobs_by_expiry
WHERE state = 'queued' AND expires_us <= $1 ORDER BY expires_us LIMIT 1;

-- name: wake_jobs
UPDATE jobs SET not_before_us = NULL WHERE not_before_us <= $1;

-- name: next_due
SELECT (SELECT min(not_before_us) FROM jobs WHERE not_before_us IS NOT NULL) AS waking_us,
       (SELECT min(expires_us) FROM jobs INDEXED BY jobs_by_expiry
        WHERE state = 'queued' AND expires_us IS NOT NULL) AS expiry_us;

-- name: first_in_line
SELECT * FROM jobs INDEXED BY jobs_in_line
WHERE state = 'queued' AND not_before_us IS NULL AND line >= $1 AND line <= $1
ORDER BY line, id LIMIT 1;

-- name: first_of_next_line
SELECT * FROM jobs INDEXED BY jobs_in_line
WHERE state = 'queued' AND not_before_us IS NULL AND line > $1 ORDER BY line, id LIMIT 1;

-- name: lease_job
UPDATE jobs
SET state = 'starting', reason = '', progress = 0, node = $2, generation = generation + 1,
    attempts = attempts + 1, started_us = coalesce(started_us, $3)
WHERE id = $1;

-- name: lease_again
UPDATE jobs SET generation = generation + 1, attempts = attempts + 1 WHERE id = $1;

-- name: set_job_node
UPDATE jobs SET node = $2 WHERE id = $1;

-- name: report_progress
UPDATE jobs SET state = 'running', progress = $2 WHERE id = $1;

-- name: count_attempt
UPDATE jobs SET duration_us = duration_us + $2, progress = $3 WHERE id = $1;

-- Once a job has begun, its max_latency is met.
-- name: queue_again
UPDATE jobs
SET state = 'queued', reason = $2, not_before_us = $3, attempts = $4, failures = $5, restarts = $6,
    progress = 0, node = NULL, started_us = CASE WHEN $4 > 0 THEN started_us END,
    expires_us = CASE WHEN $4 > 0 THEN deadline_us ELSE expires_us END
WHERE id = $1;

-- It waits for other nodes than the rest of its line do.
-- name: set_claim
UPDATE jobs SET claim = $2, line = line || 't' WHERE id = $1;

-- name: set_checkpoints
UPDATE jobs SET checkpoints = $2 WHERE id = $1;

-- name: unended
SELECT sum(queued) AS jobs FROM owners;
