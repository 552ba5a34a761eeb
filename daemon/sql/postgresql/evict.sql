-- The server's own time-out misses a writer that stalls in the middle of a message.
SELECT count(pg_terminate_backend(pid))
FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND granted AND datname = current_database()
  AND classid = $1::oid AND objid = (hashtext(current_schema()) & 2147483647)::oid
  AND wait_event_type = 'Client'
  AND query_start < clock_timestamp() - $2::bigint * interval '1 microsecond';
