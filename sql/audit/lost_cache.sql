-- summary = "Context that was paid for again because the prompt cache had lost it, by cause."

WITH turns AS (
    SELECT
        project, host, session_id, agent_id, conversation, responded_at, model, context_tokens, cache_read_tokens,
        miss_price, cache_read_price,
        coalesce(cache_write_1h_tokens, 0) > 0 AS lasts_an_hour,
        lag((context_tokens, responded_at, model, message_id)) OVER (PARTITION BY conversation ORDER BY responded_at)
            AS before
    FROM conversation_turns()
    -- A context that has shrunk was compacted or rewound, and is a new one.
    QUALIFY least(before[1], context_tokens) - cache_read_tokens > 10000 AND context_tokens > 0.8 * before[1]
        AND in_scope(project, responded_at)
),

conversations AS (
    SELECT conversation, arg_min(context_tokens, responded_at) AS opening
    FROM conversation_turns()
    GROUP BY conversation
    -- Where nothing was ever read from a cache, there was none to lose.
    HAVING max(cache_read_tokens) > 0
),

misses AS (
    SELECT
        *,
        epoch(responded_at - before[2]) / 60 AS minutes,
        CASE
            WHEN minutes > 60 OR (minutes > 5 AND host <> 'claude') THEN 'break'
            WHEN model <> before[3] THEN 'model'
            WHEN minutes > 5 AND NOT lasts_an_hour THEN if(agent_id IS NULL, 'pause', 'subagent pause')
            WHEN loaded_a_tool THEN 'tool'
            ELSE 'other'
        END AS cause,
        -- After a break, even a new session has to send its opening context again.
        least(before[1], context_tokens) - greatest(cache_read_tokens, if(cause = 'break', least(opening, 45000), 0)) AS lost,
        lost * (miss_price - cache_read_price) / 1e6 AS dollars
    FROM turns
    JOIN conversations USING (conversation)
    LEFT JOIN (
        SELECT DISTINCT session_id AS loader, message_id, true AS loaded_a_tool FROM tool_calls WHERE tool_name = 'ToolSearch'
    ) ON loader = session_id AND message_id = before[4]
    WHERE lost > 10000
),

-- A cache that lasts an hour makes every write dearer, so it is advised only where the pauses cost more than that.
dearer_writes AS (
    SELECT
        project,
        if(agent_id IS NULL, 'pause', 'subagent pause') AS cause,
        sum(
            (cache_write_tokens - coalesce(cache_write_1h_tokens, 0)) * (cache_write_1h_price - cache_write_price)
        ) / 1e6 AS surcharge,
        max((cache_write_1h_price - cache_write_price) / nullif(cache_write_price - cache_read_price, 0)) AS markup
    FROM conversation_turns()
    WHERE host = 'claude' AND in_scope(project, responded_at)
    GROUP BY ALL
),

pauses AS (
    -- What is no longer lost is not written again, at either price.
    SELECT project, cause, sum(dollars) * (1 + any_value(markup)) - any_value(surcharge) AS gain
    FROM misses JOIN dearer_writes USING (project, cause)
    GROUP BY ALL
    HAVING gain > 0
),

by_cause AS (
    SELECT
        misses.project,
        host,
        if(misses.cause LIKE '%pause' AND gain IS NULL, 'break', misses.cause) AS reason,
        least(any_value(gain), sum(dollars)) AS dollars_at_stake,
        sum(lost) AS tokens_at_stake,
        count(*) AS turns,
        arg_max(
            {'lost': lost, 'minutes': minutes, 'session_id': session_id, 'at': responded_at, 'model': model}, lost
        ) AS worst
    FROM misses LEFT JOIN pauses USING (project, cause)
    GROUP BY ALL
)

SELECT
    project,
    host,
    CASE reason
        WHEN 'break' THEN 'After a break, the whole context is paid for again'
        WHEN 'model' THEN 'A change of model loses the prompt cache'
        WHEN 'tool' THEN 'Loading a tool in mid-session loses the prompt cache'
        WHEN 'other' THEN 'The prompt cache is lost before it expires'
        WHEN 'pause' THEN 'The prompt cache expires in pauses of 5 to 60 minutes'
        ELSE 'Subagents'' prompt caches expire while they wait'
    END AS title,
    dollars_at_stake,
    tokens_at_stake,
    turns,
    format('{}k tokens rewritten after {}', worst.lost // 1000, CASE
        WHEN reason = 'model' THEN 'a change to ' || worst.model
        WHEN reason = 'tool' THEN 'ToolSearch'
        WHEN worst.minutes >= 120 THEN format('{:.0f} hours', worst.minutes / 60)
        WHEN worst.minutes >= 2 THEN format('{:.0f} minutes', worst.minutes)
        ELSE format('{:.0f} seconds', worst.minutes * 60)
    END) AS example,
    worst.session_id,
    worst.at AS happened_at,
    CASE
        WHEN reason = 'break'
            THEN format('Run {} before a break, or start a new session after it.', if(host = 'gemini', '/compress', '/compact'))
        WHEN reason = 'model' THEN 'Choose the model with /model when a session starts, and keep it.'
        WHEN reason = 'pause' THEN 'Set "promptCacheTtl": "1h" in ~/.claude/settings.json.'
        WHEN reason = 'subagent pause' THEN 'Set "subagentPromptCacheTtl": "1h" in ~/.claude/settings.json.'
        WHEN reason = 'tool' THEN 'Run `claude update`. If it goes on, set ENABLE_TOOL_SEARCH=false.'
        WHEN host = 'claude'
            THEN 'Run `claude update`; /usage then names the cause of a miss. Change effort and MCP servers between sessions.'
        ELSE 'No setting prevents this. A miss costs less in a small context, so start a new session for each task.'
    END AS fix,
    CASE
        WHEN reason = 'break' THEN 'The agent comes back with less detail.'
        WHEN reason LIKE '%pause' THEN 'Every cache write costs 60% more. The figure allows for that.'
        WHEN reason = 'tool' THEN 'With that setting, every tool is in the opening context.'
    END AS trade
FROM by_cause
WHERE coalesce(dollars_at_stake, tokens_at_stake) > 0;
