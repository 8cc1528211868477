-- summary = "MCP servers that were on offer in five or more of a project's sessions, and never called."

WITH offered AS (
    SELECT
        project, sessions.host, session_id, started_at, unnest(servers) AS server,
        max(started_at) OVER (PARTITION BY project, sessions.host) AS latest_start
    FROM (
        SELECT session_id, arg_max(payload -> '$.workspace.servers', received_at)::VARCHAR[] AS servers
        FROM hook_events
        WHERE contains(payload, '"servers"')
        GROUP BY session_id
    )
    JOIN sessions USING (session_id)
    WHERE calls > 0 AND in_scope(project, started_at)
),

-- Hosts join a server's name to its tools' in several ways, so only letters and digits are compared.
called AS (
    SELECT project, regexp_replace(lower(tool_name), '[^a-z0-9]', '', 'g') AS tool
    FROM (SELECT DISTINCT project, tool_name FROM tool_calls)
),

unused AS (
    SELECT project, host, server, count(*) AS sessions, arg_max(session_id, started_at) AS session_id, max(started_at) AS last_at
    FROM offered
    GROUP BY project, host, server
    -- One that is no longer on offer needs no advice.
    HAVING sessions >= 5 AND last_at = max(latest_start) AND NOT EXISTS (
        FROM called
        WHERE called.project = offered.project AND contains(tool, regexp_replace(lower(server), '[^a-z0-9]', '', 'g'))
    )
)

-- No transcript says how many tokens a server's tools take, so no sum is put on them.
SELECT
    project,
    host,
    'MCP servers are loaded and never called' AS title,
    NULL AS dollars_at_stake,
    format(
        'no call in {} sessions or more to {}', min(sessions), string_agg(server, ', ' ORDER BY sessions DESC, server)
    ) AS example,
    any_value(session_id) AS session_id,
    any_value(last_at) AS happened_at,
    CASE host
        WHEN 'claude' THEN 'Run /mcp disable NAME in that project.'
        WHEN 'codex' THEN 'Set enabled = false under [mcp_servers.NAME] in ~/.codex/config.toml.'
        WHEN 'gemini' THEN 'List them in "mcp": {"excluded": [...]} in that project''s .gemini/settings.json.'
        ELSE 'Run /mcp disable NAME.'
    END AS fix,
    if(host = 'claude', 'Claude Code defers most tools, so the gain may be small.', 'Another project may need them.') AS trade
FROM unused
GROUP BY project, host;
