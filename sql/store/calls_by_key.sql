-- Asked for by a list of constants, so that the text of other calls is never read.
SELECT
    hash(thread, sequence_number) AS call_key,
    session_id,
    agent_id,
    sequence_number,
    turn_number,
    tool_name,
    coalesce(command, search_term, file, path, '') AS subject,
    CASE WHEN failed AND outcome = 'ok' THEN 'failed' ELSE outcome END AS outcome,
    CASE WHEN failed THEN coalesce(error_signature, error_class) END AS error,
    prompt
FROM tool_calls
WHERE call_key IN (${keys});
