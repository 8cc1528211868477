-- Given `earlier`, the sessions of an export that is added to: those that stay as they are.
-- The store may have only an older copy of one.
DELETE FROM exported WHERE session_id IN (
    SELECT session_id
    FROM earlier JOIN sessions AS stored USING (session_id)
    WHERE earlier.ended_at > stored.ended_at AND earlier.calls > stored.calls
);

CREATE TEMP TABLE kept AS FROM earlier ANTI JOIN exported USING (session_id);
