-- In ad-hoc SQL the moment is the latest one after a turn, or the latest of --session.
CREATE TEMP TABLE latest_moment AS
SELECT moments.*, hash(session_id, moments.project) AS recaller
FROM moments
WHERE moment = 'after_turn' AND (getvariable('session') IS NULL OR session_id = getvariable('session')::VARCHAR)
ORDER BY happened_at DESC, moment_number DESC, thread
LIMIT 1;

CREATE TEMP VIEW latest_recalling AS
SELECT recaller, latest_moment.project, started_at FROM latest_moment JOIN sessions USING (session_id);
