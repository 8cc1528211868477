-- summary = "Instructions, skills and tools past 30,000 tokens, which every turn resends."

WITH conversations AS (
    SELECT
        project,
        host,
        session_id,
        agent_id,
        arg_min(context_tokens, responded_at) AS opening,
        min(responded_at) AS opened_at,
        count(*) AS turns,
        count(*) FILTER (in_scope(project, responded_at)) AS turns_in_scope,
        sum(cache_read_price) FILTER (in_scope(project, responded_at)) AS price
    FROM conversation_turns()
    GROUP BY ALL
    HAVING turns_in_scope > 0
),

-- A long first prompt, or history that a session began with, is no part of the set-up. So no conversation counts for
-- more than the middle one of its project's sessions.
usual AS (
    SELECT project, host, quantile_disc(opening, 0.5) AS usual_opening
    FROM conversations
    WHERE agent_id IS NULL
    GROUP BY ALL
    HAVING count(*) >= 2 AND usual_opening >= 35000
)

SELECT
    project,
    host,
    'Sessions open with over 30k tokens, resent on every turn' AS title,
    sum((least(opening, usual_opening) - 30000) * price) / 1e6 AS dollars_at_stake,
    sum((least(opening, usual_opening) - 30000) * turns_in_scope) AS tokens_at_stake,
    sum(turns_in_scope) AS turns,
    format('{}k tokens in the first request, the project''s median', usual_opening // 1000) AS example,
    max(session_id) FILTER (opening = usual_opening) AS session_id,
    arg_max(opened_at, session_id) FILTER (opening = usual_opening) AS happened_at,
    CASE host
        WHEN 'claude' THEN 'Run /context to see what is loaded. Shorten CLAUDE.md, '
            || 'and turn off what you do not use in /mcp and /plugin.'
        ELSE format('Shorten {}, and remove the skills and MCP servers that you do not use.', instructions_file(host))
    END AS fix,
    'What you move out, the agent has to look up when it needs it.' AS trade
FROM conversations JOIN usual USING (project, host)
WHERE opening > 30000
GROUP BY project, host, usual_opening;
