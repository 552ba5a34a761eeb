-- name: market_snapshot
SELECT market, state FROM market_snapshot;

-- name: set_market_snapshot
INSERT INTO market_snapshot (id, market, state) VALUES (1, $1, $2)
ON CONFLICT (id) DO UPDATE SET market = $1, state = $2;

-- name: market_journal
SELECT commands FROM market_journal WHERE id > $1 ORDER BY id;

-- name: add_to_journal
INSERT INTO market_journal (id, commands) VALUES ($1, $2);

-- name: clear_journal
DELETE FROM market_journal;

-- name: add_posting
INSERT INTO postings (id, time_us, from_kind, from_id, to_kind, to_id, amount, reason, job, payer,
                      payee)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11);

-- name: postings_between
SELECT id, from_kind, from_id, to_kind, to_id, amount FROM postings WHERE id > $1 AND id <= $2
ORDER BY id;

-- name: own_posting_ids
SELECT id FROM postings
WHERE payer > 0 AND payer = $1 AND id > $2 AND time_us >= $3 AND time_us < $4
UNION
SELECT id FROM postings
WHERE payee > 0 AND payee = $1 AND id > $2 AND time_us >= $3 AND time_us < $4
ORDER BY id LIMIT $5;

-- name: house_posting_ids
SELECT id FROM postings WHERE $1 IN (payer, payee) AND id > $2 AND time_us >= $3 AND time_us < $4
ORDER BY id LIMIT $5;

-- name: posting
SELECT postings.*, jobs.spec
FROM postings LEFT JOIN jobs ON jobs.id = postings.job WHERE postings.id = $1;

-- name: set_record
INSERT INTO market_records (kind, id, owner, seller, closed_us, json)
VALUES ($1, $2, $3, $4, $5, $6)
ON CONFLICT (kind, id) DO UPDATE SET closed_us = $5, json = $6;

-- name: last_record
SELECT max(id) AS id FROM market_records WHERE kind = $1;

-- name: record
SELECT owner, json FROM market_records WHERE kind = $1 AND id = $2;

-- name: records
SELECT json FROM market_records WHERE kind = $1 AND id < $2 AND ($3 < 0 OR $3 IN (owner, seller))
ORDER BY id DESC LIMIT $4;

-- name: open_records
SELECT json FROM market_records INDEXED BY market_records_open
WHERE kind = $1 AND closed_us IS NULL AND id < $2 AND ($3 < 0 OR $3 = owner)
ORDER BY id DESC LIMIT $4;

-- The last of each kind stays, since the number of a trade follows from it.
-- name: forget_records
DELETE FROM market_records WHERE closed_us < $1
AND id < (SELECT max(id) FROM market_records AS later WHERE later.kind = market_records.kind);

-- name: add_price
INSERT INTO market_prices (resource, region, minute, open, high, low, close, volume, trades)
VALUES ($1, $2, $3, $4, $4, $4, $4, $5, 1)
ON CONFLICT (resource, region, minute) DO UPDATE
SET high = greatest(market_prices.high, $4), low = least(market_prices.low, $4), close = $4,
    volume = least(market_prices.volume + $5, $6), trades = market_prices.trades + 1;

-- name: prices
SELECT * FROM market_prices WHERE resource = $1 AND region = $2 AND minute >= $3 AND minute < $4
ORDER BY minute DESC;

-- name: market_answer
SELECT request, answer FROM market_answers WHERE owner = $1 AND idempotency_key = $2;

-- name: add_market_answer
INSERT INTO market_answers (id, owner, idempotency_key, request, answer, time_us)
VALUES ((SELECT coalesce(max(id), 0) + 1 FROM market_answers), $1, $2, $3, $4, $5);

-- name: forget_answers
DELETE FROM market_answers WHERE time_us < $1;

-- name: add_seller
INSERT INTO sellers (id, name) VALUES ((SELECT coalesce(max(id), 0) + 1 FROM sellers), $1)
ON CONFLICT (name) DO NOTHING;

-- name: seller
SELECT * FROM sellers WHERE id = $1;

-- name: seller_named
SELECT id FROM sellers WHERE name = $1;

-- name: sellers
SELECT id FROM sellers;

-- name: set_seller
UPDATE sellers SET provider = $2, region = $3, egress = $4, tokens = $5, by_hand = $6 WHERE id = $1;

-- name: payer
SELECT name, is_billed FROM owners WHERE id = $1;

-- name: billed_owners
SELECT id FROM owners WHERE is_billed = 1;

-- name: bill_owner
UPDATE owners SET is_billed = 1 WHERE id = $1 AND is_billed = 0;

-- name: job_times
SELECT created_us, expires_us, ended_us FROM jobs WHERE id = $1;

-- name: mark_auctioned
UPDATE jobs SET was_auctioned = 1 WHERE id = $1 AND was_auctioned = 0;

-- name: wake_buyers
UPDATE jobs SET not_before_us = NULL, reason = ''
WHERE not_before_us IS NOT NULL AND substr(reason, 1, length($1)) = $1;

-- name: add_waiting_buyer
INSERT INTO waiting_buyers (job) VALUES ($1) ON CONFLICT (job) DO NOTHING;

-- name: remove_waiting_buyer
DELETE FROM waiting_buyers WHERE job = $1;

-- name: waiting_buyer
SELECT job, owner, state FROM waiting_buyers LEFT JOIN jobs ON jobs.id = job LIMIT 1;
