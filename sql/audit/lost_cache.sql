-- summary = "Context that was paid for again because the prompt cache had lost it, by cause."

-- Only numbers go through the window, which is most of the work.
WITH turns AS MATERIALIZED (
    SELECT
        conversation, hash(session_id, message_id) AS turn, responded_at, hash(model) AS model_key,
        context_tokens, cache_read_tokens,
        (cache_write_tokens - coalesce(cache_write_1h_tokens, 0)) * (cache_write_1h_price - cache_write_price) / 1e6
            AS surcharge
    FROM conversation_turns()
),

conversations AS MATERIALIZED (
    SELECT
        conversation,
        least(arg_min(context_tokens, responded_at), 45000) AS opening,
        max(cache_read_tokens) > 0 AS has_cache,
        sum(surcharge) FILTER (in_scope(NULL, responded_at) IS NOT false) AS surcharge
    FROM turns
    GROUP BY conversation
),

drops AS (
    SELECT
        turn,
        lag(context_tokens) OVER in_order AS before,
        lag(responded_at) OVER in_order AS previous_at,
        epoch(responded_at - previous_at) / 60 AS minutes,
        model_key <> lag(model_key) OVER in_order AS changed_model,
        lag(turn) OVER in_order AS previous_turn
    FROM turns
    WINDOW in_order AS (PARTITION BY conversation ORDER BY responded_at)
    -- A context that has shrunk was compacted or rewound, and is a new one.
    QUALIFY least(before, context_tokens) - cache_read_tokens > 10000 AND context_tokens > 0.8 * before
),

misses AS MATERIALIZED (
    SELECT
        project, host, session_id, responded_at, model, minutes,
        least(before, context_tokens) - cache_read_tokens AS missed,
        agent_id IS NULL AND coalesce(prompted_at > previous_at, false) AS is_at_a_prompt,
        if(is_at_a_prompt, 'break', 'wait') AS kind_of_gap,
        CASE
            WHEN minutes > 60 OR (minutes > 5 AND host <> 'claude') THEN kind_of_gap
            WHEN changed_model THEN 'model'
            WHEN minutes > 5 AND coalesce(cache_write_1h_tokens, 0) = 0
                THEN if(agent_id IS NULL, 'pause', 'subagent pause')
            WHEN loaded_a_tool THEN 'tool'
            WHEN host = 'claude' AND is_at_a_prompt THEN 'prompt'
            ELSE 'other'
        END AS cause,
        -- After a break, even a new session has to send its opening context again.
        least(before, context_tokens) - greatest(cache_read_tokens, if(cause = 'break', opening, 0)) AS lost,
        lost * (miss_price - cache_read_price) / 1e6 AS dollars,
        lost * (cache_write_1h_price - cache_write_price) / 1e6 AS spared_surcharge
    FROM conversation_turns()
    JOIN drops ON turn = hash(session_id, message_id)
    JOIN conversations USING (conversation)
    LEFT JOIN (
        SELECT DISTINCT hash(session_id, message_id) AS previous_turn, true AS loaded_a_tool
        FROM tool_calls
        WHERE tool_name = 'ToolSearch'
    ) USING (previous_turn)
    ASOF LEFT JOIN (SELECT session_id AS prompted, prompted_at FROM prompts)
        ON prompted = session_id AND responded_at >= prompted_at
    WHERE has_cache AND lost > 10000 AND in_scope(project, responded_at)
),

-- A cache that lasts an hour makes every write dearer, so it is advised only where the pauses cost more than that.
dearer_writes AS (
    SELECT project, if(agent_id IS NULL, 'pause', 'subagent pause') AS cause, sum(surcharge) AS surcharge
    FROM (SELECT DISTINCT session_id, agent_id FROM model_turns)
    JOIN conversations ON conversation = hash(session_id, agent_id)
    JOIN sessions USING (session_id)
    WHERE host = 'claude'
    GROUP BY ALL
),

pauses AS (
    SELECT project, cause, sum(dollars + spared_surcharge) - any_value(surcharge) AS gain
    FROM misses JOIN dearer_writes USING (project, cause)
    GROUP BY ALL
    HAVING gain > 0
),

by_cause AS (
    SELECT
        misses.project,
        host,
        if(misses.cause LIKE '%pause' AND gain IS NULL, kind_of_gap, misses.cause) AS reason,
        least(any_value(gain), sum(dollars)) AS dollars_at_stake,
        sum(lost) AS tokens_at_stake,
        count(*) AS turns,
        arg_max(
            {'missed': missed, 'minutes': minutes, 'session_id': session_id, 'at': responded_at, 'model': model}, lost
        ) AS worst
    FROM misses LEFT JOIN pauses USING (project, cause)
    GROUP BY ALL
)

SELECT
    project,
    host,
    CASE reason
        WHEN 'break' THEN 'After a break, the whole context is paid for again'
        WHEN 'wait' THEN 'The prompt cache expires while the agent waits'
        WHEN 'model' THEN 'A change of model loses the prompt cache'
        WHEN 'tool' THEN 'Loading a tool in mid-session loses the prompt cache'
        WHEN 'prompt' THEN 'The prompt cache is lost between prompts, before it expires'
        WHEN 'other' THEN 'The prompt cache is lost with no break and no visible cause'
        WHEN 'pause' THEN 'The prompt cache expires in pauses of 5 to 60 minutes'
        ELSE 'Subagents'' prompt caches expire while they wait'
    END AS title,
    dollars_at_stake,
    tokens_at_stake,
    turns,
    format('{}k tokens missed the cache after {}', worst.missed // 1000, CASE
        WHEN reason = 'model' THEN 'a change to ' || worst.model
        WHEN reason = 'tool' THEN 'ToolSearch'
        WHEN worst.minutes >= 120 THEN format('{:.0f} hours', worst.minutes / 60)
        WHEN worst.minutes >= 2 THEN format('{:.0f} minutes', worst.minutes)
        ELSE format('{:.0f} seconds', worst.minutes * 60)
    END) AS example,
    worst.session_id,
    worst.at AS happened_at,
    CASE
        WHEN reason = 'break' THEN format(
            'Run {} before a break, or start a new session after it.', if(host = 'gemini', '/compress', '/compact')
        )
        WHEN reason = 'wait' THEN 'Start long jobs from a small context, as in a new session.'
        WHEN reason = 'model' THEN 'Choose the model when a session starts, and keep it.'
            || if(host = 'claude', ' A skill or command with its own `model:` changes it too.', '')
        WHEN reason = 'pause' THEN 'Set "promptCacheTtl": "1h" in ~/.claude/settings.json.'
        WHEN reason = 'subagent pause' THEN 'Set "subagentPromptCacheTtl": "1h" in ~/.claude/settings.json.'
        WHEN reason = 'tool' THEN 'Run `claude update`. If it goes on, set ENABLE_TOOL_SEARCH=false.'
        WHEN reason = 'prompt'
            THEN 'Run `claude update`; /usage then names the cause of a miss. Causes in your hands are changing '
            || '/effort, /fast or /mcp, and resuming a session.'
        ELSE if(host = 'claude', 'Run `claude update`. ', '')
            || 'No setting prevents it, but a miss costs less in a small context: start a new session for each task.'
    END AS fix,
    CASE
        WHEN reason = 'break' THEN 'The agent comes back with less detail.'
        WHEN reason LIKE '%pause' THEN 'Every cache write costs 60% more. The figure allows for that.'
        WHEN reason = 'tool' THEN 'With that setting, every tool is in the opening context.'
    END AS trade,
    reason NOT IN ('prompt', 'wait', 'other') AS fix_is_sure
FROM by_cause
WHERE coalesce(dollars_at_stake, tokens_at_stake) > 0;
