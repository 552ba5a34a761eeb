-- name: tables
SELECT name FROM sqlite_master
WHERE type = 'table' AND name NOT LIKE 'sqlite_%' AND name <> 'schema_versions';

-- name: columns
SELECT name, type FROM pragma_table_info($1);
