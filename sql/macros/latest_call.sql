-- In ad-hoc SQL the moment is the latest call, or the latest of --session.
CREATE TEMP TABLE anchor AS
SELECT thread, sequence_number, turn_number, prompt_number
FROM tool_calls
WHERE getvariable('session') IS NULL OR session_id = getvariable('session')::VARCHAR
ORDER BY called_at DESC, sequence_number DESC, thread
LIMIT 1;
