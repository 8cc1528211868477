-- summary = "Context past 170,000 tokens, resent on every turn, less what compacting there would have cost."

SELECT
    project,
    host,
    'Contexts past 170k tokens are resent on every turn' AS title,
    sum(dollars) AS dollars_at_stake,
    sum(tokens) AS tokens_at_stake,
    sum(turns) AS turns,
    arg_max(format('{:,} turns past 170k, up to {}k', turns, peak_tokens // 1000), tokens) AS example,
    arg_max(session_id, tokens) AS session_id,
    arg_max(happened_at, tokens) AS happened_at,
    CASE host
        -- With this window, it compacts at about 170,000.
        WHEN 'claude' THEN 'Set "autoCompactWindow": 200000 in ~/.claude/settings.json.'
        WHEN 'codex' THEN 'Set model_auto_compact_token_limit = 170000 in ~/.codex/config.toml.'
        WHEN 'gemini' THEN 'Set "model": {"compressionThreshold": 0.16} in ~/.gemini/settings.json.'
        ELSE 'Run /compact when the context passes 170k, and start a new session for a new task.'
    END AS fix,
    'A compaction takes a minute or two and loses detail.' AS trade
FROM large_contexts(170000)
GROUP BY project, host
HAVING coalesce(dollars_at_stake, tokens_at_stake) > 0;
