-- The number of each writer's last commit, from which it learns what became of one whose answer it
-- did not get.
CREATE TABLE IF NOT EXISTS writers (name TEXT PRIMARY KEY, last_commit BIGINT NOT NULL);

CREATE OR REPLACE FUNCTION hour_text(hours BIGINT) RETURNS TEXT LANGUAGE sql STABLE AS
$$ SELECT to_char(to_timestamp(hours * 3600) AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24":00Z"') $$;
