-- summary = "Calls and errors per tool, by model and mode."

SELECT
    slice_of(model, project, host, called_at, session_id) AS slice,
    coalesce(model, 'unknown') AS model,
    mode,
    tool_name,
    count(*) AS calls,
    round(count(*) / sum(count(*)) OVER (PARTITION BY slice, coalesce(model, 'unknown'), mode), 3) AS share,
    count(*) FILTER (outcome = 'error') AS errors
FROM tool_calls
WHERE in_scope(project, called_at)
GROUP BY slice, coalesce(model, 'unknown'), mode, tool_name
ORDER BY slice, 2, mode, calls DESC, tool_name;
