-- An import can renumber a session's calls and moments. A finding keeps its call's id and its time.
UPDATE findings SET sequence_number = call.sequence_number
FROM staged_tool_calls AS call
WHERE findings.session_id = call.session_id
    AND findings.agent_id IS NOT DISTINCT FROM call.agent_id
    AND findings.tool_use_id = call.tool_use_id
    AND findings.sequence_number <> call.sequence_number;

-- Advice on one of several parallel calls is heard only after them all, so its moment may come after its call.
-- What followed is then judged again.
UPDATE findings SET moment_number = nearest.moment_number, followed = if(follow_up IS NULL, followed, NULL)
FROM (
    SELECT
        found.rowid AS row_id,
        arg_min(later.moment_number, (later.sequence_number, abs(epoch(happened_at - suggested_at)))) AS moment_number
    FROM findings AS found
    JOIN staged_moments AS later
        ON later.session_id = found.session_id AND later.agent_id IS NOT DISTINCT FROM found.agent_id
    WHERE found.session_id IN (FROM restarted)
        AND later.moment = found.moment AND later.sequence_number >= found.sequence_number
    GROUP BY ALL
) AS nearest
WHERE findings.rowid = nearest.row_id;
