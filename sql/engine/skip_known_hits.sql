-- Of the parts that are `wanted`, only those whose hits are not stored need to run.
CREATE TABLE known AS
FROM wanted SEMI JOIN (SELECT session_id, unnest(parts) AS part FROM store.baseline_sessions) USING (session_id, part);

DELETE FROM wanted WHERE (session_id, part) IN (FROM known);
