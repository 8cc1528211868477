-- A memory file's rows for many sessions at once, as rows of `memories`. It sees one session's calls in one project.
WITH all_calls AS MATERIALIZED (
    SELECT ${columns}, hash(session_id, project) AS _unit FROM ${calls} WHERE project IS NOT NULL
),

units AS MATERIALIZED (
    SELECT _unit, session_id, project, min(called_at) AS first_call, max(called_at) AS last_call
    FROM all_calls
    GROUP BY ALL
),

learnt AS (
    SELECT _this AS _unit, to_json(_found) AS content, ${learned_at} AS learned_at
    FROM (SELECT _unit AS _this FROM units), LATERAL (
        WITH tool_calls AS NOT MATERIALIZED (SELECT * EXCLUDE (_unit) FROM all_calls WHERE _unit = _this)
        FROM (
${query}
        )
    ) AS _found
    QUALIFY row_number() OVER (PARTITION BY _this ORDER BY to_json(_found)) <= ${most_rows}
)

-- A row with no content stands for the session itself, so that sessions that learnt nothing are counted too.
SELECT session_id, project, first_call AS learned_at, NULL::JSON AS content FROM units
UNION ALL
-- Unless a row says when it became true, it may depend on the whole session.
SELECT session_id, project, greatest(coalesce(learned_at, last_call), first_call), content
FROM learnt JOIN units USING (_unit)
