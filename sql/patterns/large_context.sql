-- version = 1
-- summary = "At a stop, the context is so large that compacting it would soon pay."
-- priority = 30
-- on = "stop"
-- once_per = "context"
-- again_after_tokens = 125000
-- message = """Each turn now resends {{ thousands }}k tokens{% if dollars %} (${{ dollars }}){% endif %}.
--     {{ compact }} typically leaves about {{ kept_thousands }}k, which pays for itself in {{ payback_turns }} turns,
--     but loses detail. For a new task, {{ clear }} drops it all."""
-- params = { min_tokens = 200000, min_tokens_at_pace = 120000, min_tokens_regardless = 320000, max_payback_turns = 30 }

-- A compaction keeps about 70,000 tokens. It costs one read of the context, a summary, writing what is new, and a
-- few turns of finding things again. Without a price, the usual ratios between prices stand in.
WITH trade AS (
    SELECT
        *,
        70000 AS kept,
        (
            context_tokens + 3 * kept
            + 5000 * coalesce(price.output / nullif(price.cache_read, 0), 50)
            + 30000 * coalesce(price.cache_write / nullif(price.cache_read, 0), 12.5)
        ) / (context_tokens - kept) AS payback
    FROM moment
    WHERE context_tokens >= least($min_tokens, $min_tokens_at_pace) AND context_tokens > 80000
)

SELECT
    context_tokens // 1000 AS thousands,
    format('{:.2f}', context_tokens * nullif(price.cache_read, 0) / 1e6) AS dollars,
    kept // 1000 AS kept_thousands,
    ceil(payback)::INTEGER AS payback_turns,
    if(host = 'gemini', '/compress', '/compact') AS compact,
    if(host IN ('codex', 'opencode', 'pi'), '/new', '/clear') AS clear,
    context_number
FROM trade
WHERE payback <= $max_payback_turns
    -- Below the plain threshold, only if one more request of this session's usual length would pay for it.
    AND (context_tokens >= $min_tokens OR turn_number / greatest(prompt_number, 1) >= payback)
    -- The host may be about to compact anyway: Claude Code does at 167k with a window of 200k, and Codex at 245k.
    AND NOT (
        host = 'claude' AND context_tokens < least(170000, $min_tokens)
        AND regexp_matches(coalesce(model, 'haiku'), 'haiku|sonnet-4|opus-4-[0-6]')
    )
    AND NOT (host = 'codex' AND context_tokens BETWEEN 225000 AND 250000)
    -- The result of a running job, and the answer to a question, may need the context as it is.
    AND coalesce(background_jobs, 0) = 0
    -- Not every host says that a job is running, but the agent does. Some agents end every reply so, hence the limit.
    AND (context_tokens >= $min_tokens_regardless OR (
        tool_name IS DISTINCT FROM 'ScheduleWakeup'
        AND regexp_matches(right(last_reply, 200), '(?i)\?\W*$|\bwaiting (for|on) |still running|in the background')
            IS NOT true
    ));

-- Followed when the work goes on in a compacted context. A session that is left, as by /clear, stays unknown.
SELECT 1 FROM next_tool_calls(5) WHERE context_number > hit.context_number;

SELECT sequence_number, 'compacted' AS saving FROM moment;
