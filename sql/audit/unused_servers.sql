-- summary = "MCP servers that were on offer in five or more of a project's sessions, and never called."

WITH offered AS (
    SELECT
        project, host, session_id, started_at, unnest(servers) AS server,
        max(started_at) OVER (PARTITION BY project, host) AS latest_start
    FROM sessions
    WHERE calls > 0 AND servers <> [] AND in_scope(project, started_at)
),

-- Hosts join a server's name to its tools' in several ways, so only letters and digits are compared.
called AS (
    SELECT project, regexp_replace(lower(tool_name), '[^a-z0-9]', '', 'g') AS tool
    FROM (SELECT DISTINCT project, tool_name FROM tool_calls)
),

unused AS (
    SELECT
        project, host, server, count(*) AS sessions,
        arg_max(session_id, started_at) AS session_id, max(started_at) AS last_at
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
    format('offered in {}+ sessions: {}', min(sessions), string_agg(server, ', ' ORDER BY sessions DESC, server))
        AS example,
    any_value(session_id) AS session_id,
    any_value(last_at) AS happened_at,
    CASE host
        WHEN 'claude' THEN 'Open /mcp in that project, and disable them.'
        WHEN 'codex' THEN 'Set enabled = false under [mcp_servers.NAME] in ~/.codex/config.toml.'
        WHEN 'gemini' THEN 'List them in "mcp": {"excluded": [...]} in that project''s .gemini/settings.json.'
        ELSE 'Disable them in /mcp.'
    END AS fix,
    CASE host
        WHEN 'claude' THEN 'Claude Code defers most tools, so the gain may be small.'
        WHEN 'codex' THEN 'Another project may need them.'
    END AS trade
FROM unused
GROUP BY project, host;
