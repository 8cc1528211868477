-- summary = "Tools that were on offer, and the share of those sessions that never used them."

WITH per_session AS (
    SELECT
        session_id,
        coalesce(model, 'unknown') AS model,
        offers,
        list(DISTINCT tool_name) AS tools,
        list(DISTINCT regexp_extract(bare_command, '\b(blq|jetsam|fledgling) ')) AS programs
    FROM tool_calls
    -- The hosts' own read and edit tools are always there, and always used.
    WHERE in_scope(project, called_at)
        AND length(offers::VARCHAR) > length('{"read":"Read","edit":"Edit","search":"Grep"}')
    GROUP BY ALL
),

offered AS (
    SELECT *, unnest(json_keys(offers)) AS capability FROM per_session
),

judged AS (
    SELECT
        session_id,
        model,
        offers ->> capability AS tool,
        bool_or(
            list_bool_or([
                name = (offers ->> capability) OR ends_with(name, '__' || (offers ->> capability))
                OR (
                    capability IN ('logged_tests', 'instead_of_commit', 'instead_of_push')
                    AND uses_provider_of(capability, name, [], program)
                )
                FOR name IN tools
            ])
        ) AS was_used
    FROM (SELECT *, array_to_string(programs, ' ') AS program FROM offered)
    WHERE capability NOT IN ('read', 'edit', 'search')
    GROUP BY ALL
)

SELECT
    tool,
    model,
    count(*) AS sessions_offered,
    count(*) FILTER (was_used) AS sessions_used,
    round(avg((NOT was_used)::INTEGER), 3) AS unused_share,
    CASE WHEN unused_share >= 0.8 THEN 'underused' END AS verdict,
    format('used in {} of {} sessions of {}', sessions_used, sessions_offered, model) AS evidence
FROM judged
GROUP BY tool, model
ORDER BY unused_share DESC, sessions_offered DESC, tool, model;
