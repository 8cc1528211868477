-- What history lost to large contexts, needless turns and stumbles. The audit and the ratchet both count by these.
-- Dollars are at list prices, and NULL for a model with no price.

-- Each response in a conversation, with what was paid for a token that missed the cache.
CREATE TEMP MACRO conversation_turns() AS TABLE
SELECT
    priced_turns.*,
    hash(session_id, agent_id) AS conversation,
    project,
    host,
    CASE
        WHEN cache_write_1h_tokens * 2 > cache_write_tokens THEN cache_write_1h_price
        WHEN cache_write_tokens > input_tokens THEN cache_write_price
        ELSE input_price
    END AS miss_price
FROM priced_turns JOIN sessions USING (session_id)
-- Whole conversations, since a turn is judged by those before it. Only the choice of projects applies here.
WHERE is_turn AND context_tokens > 0 AND in_scope(project, NULL) IS NOT false;

-- For each agent whose context passed `at_tokens`: what compacting there, every time, would have saved.
-- It is negative if the work ended before the compaction had paid for itself.
CREATE TEMP MACRO large_contexts(at_tokens) AS TABLE
WITH large AS (
    -- A compaction keeps the opening context, at most 45,000 tokens, and 30,000 more, as real ones do.
    SELECT conversation, least(arg_min(context_tokens, responded_at), 45000) + 30000 AS kept
    FROM conversation_turns()
    GROUP BY conversation
    HAVING bool_or(context_tokens > at_tokens)
),

turns AS (
    SELECT
        *,
        -- The first turn past the limit is sent whole, and the compaction comes after it.
        greatest(least(lag(context_tokens, 1, 0) OVER in_order, context_tokens) - kept, 0) // room AS compactions,
        greatest(least(lag(context_tokens, 2, 0) OVER in_order, context_tokens) - kept, 0) // room AS before,
        compactions * room AS dropped,
        greatest(compactions - before, 0) AS new_compactions,
        at_tokens + 3 * kept AS reread
    FROM conversation_turns() JOIN (SELECT *, at_tokens - kept AS room FROM large) USING (conversation)
    WINDOW in_order AS (PARTITION BY conversation ORDER BY responded_at)
)

-- Each costs one read of the context, a summary of 5,000 tokens, writing the 30,000, and three turns.
SELECT
    project,
    host,
    session_id,
    count(*) AS turns,
    max(context_tokens) AS peak_tokens,
    arg_max(responded_at, context_tokens) AS happened_at,
    sum(new_compactions) AS added_compactions,
    sum(dropped - new_compactions * (reread + 35000)) AS tokens,
    sum(
        dropped * cache_read_price
        - new_compactions * (reread * cache_read_price + 5000 * output_price + 30000 * miss_price)
    ) / 1e6 AS dollars
FROM turns
WHERE context_tokens > at_tokens AND in_scope(project, responded_at)
GROUP BY project, host, session_id, conversation;

-- Each turn that could have gone with another, under the name of the pattern that speaks to that habit.
-- A merged turn saves its resent context, at the cache-read price.
CREATE TEMP MACRO needless_turns() AS TABLE
WITH turns AS MATERIALIZED (
    SELECT
        thread,
        turn_number,
        min(prompt_number) AS prompt_number,
        min(sequence_number) AS sequence_number,
        CASE
            WHEN bool_and(is_plain_edit(tags)) THEN 'edit'
            WHEN bool_and(is_todo_update(tags, tool_name)) THEN 'todo'
            -- routine_step() is slow, so it is asked only about pairs of these.
            WHEN count(*) = 1 AND bool_and(
                list_contains(tags, 'shell') AND NOT list_contains(tags, 'read') AND NOT list_contains(tags, 'search')
                AND NOT list_contains(tags, 'poll') AND NOT list_contains(tags, 'run')
            ) THEN 'step'
        END AS kind
    FROM tool_calls
    WHERE in_scope(project, called_at)
    GROUP BY thread, turn_number
    HAVING kind IS NOT NULL
),

repeats AS MATERIALIZED (
    FROM turns SEMI JOIN (SELECT thread, turn_number + 1 AS turn_number, prompt_number, kind FROM turns)
        USING (thread, turn_number, prompt_number, kind)
),

routine AS MATERIALIZED (
    SELECT thread, sequence_number, routine_step(tags, steps) AS step, steps[-1].name AS name
    FROM tool_calls SEMI JOIN (
        SELECT thread, unnest([sequence_number - 1, sequence_number]) AS sequence_number
        FROM repeats
        WHERE kind = 'step'
    ) USING (thread, sequence_number)
),

needless AS (
    SELECT thread, sequence_number, 'one_edit_per_turn' AS habit FROM repeats WHERE kind = 'edit'
    UNION ALL BY NAME
    SELECT thread, sequence_number, 'lone_todo_update' AS habit FROM turns WHERE kind = 'todo'
    UNION ALL BY NAME
    SELECT later.thread, later.sequence_number, 'one_step_per_turn' AS habit, [earlier.name, later.name] AS names
    FROM (FROM routine SEMI JOIN repeats USING (thread, sequence_number)) AS later
    JOIN routine AS earlier ON earlier.thread = later.thread AND earlier.sequence_number + 1 = later.sequence_number
    -- The same program again is a wider run or another filter, chosen after seeing the first.
    WHERE if(earlier.name <> later.name, could_be_joined(earlier.step, later.step), false)
)

SELECT
    habit,
    project,
    host,
    session_id,
    thread,
    turn_number,
    prompt_number,
    called_at,
    coalesce(names[2], parse_filename(path), tool_name) AS subject,
    names[1] AS earlier_subject,
    context_tokens AS tokens,
    context_tokens * cache_read_price / 1e6 AS dollars
FROM needless
JOIN tool_calls USING (thread, sequence_number)
LEFT JOIN prices ON prices.model = tool_calls.model
    AND called_at >= valid_from AND called_at < valid_until
    AND context_tokens > above_tokens AND context_tokens <= up_to_tokens;

-- Each stumble of sql/memory/stumbles.sql. A turn that held nothing else is gone, with its resent context and its
-- output; it is charged to its first stumble. For the others, tokens and dollars are NULL.
CREATE TEMP MACRO stumble_turns() AS TABLE
WITH stumbles AS (
    SELECT DISTINCT ON (thread, sequence_number)
        (content ->> 'thread')::BIGINT AS thread,
        (content ->> 'sequence_number')::BIGINT AS sequence_number,
        content ->> 'kind' AS kind,
        content ->> 'subject' AS subject,
        content ->> 'word' AS word,
        content ->> 'remedy' AS remedy
    FROM memories
    WHERE name = 'stumbles' AND kind <> 'worked'
),

calls AS (
    SELECT
        thread, sequence_number, kind, subject, word, remedy, project, host, session_id, message_id, called_at,
        count(kind) OVER turn = count(*) OVER turn AND sequence_number = min(sequence_number) OVER turn AS is_gone
    FROM tool_calls
    SEMI JOIN (SELECT thread, turn_number FROM tool_calls SEMI JOIN stumbles USING (thread, sequence_number))
        USING (thread, turn_number)
    LEFT JOIN stumbles USING (thread, sequence_number)
    WINDOW turn AS (PARTITION BY thread, turn_number)
    QUALIFY kind IS NOT NULL AND in_scope(project, called_at)
)

SELECT
    calls.* EXCLUDE (message_id),
    context_tokens + output_tokens AS tokens,
    (context_tokens * cache_read_price + output_tokens * output_price) / 1e6 AS dollars
FROM calls
LEFT JOIN (FROM priced_turns SEMI JOIN calls USING (session_id, message_id)) AS response
    ON is_gone AND response.session_id = calls.session_id AND response.message_id = calls.message_id;

-- Where a host reads a project's standing instructions.
CREATE TEMP MACRO instructions_file(host) AS
CASE host WHEN 'claude' THEN 'CLAUDE.md' WHEN 'gemini' THEN 'GEMINI.md' ELSE 'AGENTS.md' END;

-- What ends the polling below.
CREATE TEMP MACRO against_polling() AS
'Wait for a running command with a yield_time_ms of 300,000 rather than polling it.';

-- For each job: the turns in which Codex only asked again whether it had ended.
CREATE TEMP MACRO polled_jobs() AS TABLE
WITH polls AS MATERIALIZED (
    SELECT
        project, host, session_id, thread, turn_number, sequence_number, called_at, model, context_tokens, duration_ms,
        coalesce(arguments ->> 'session_id', arguments ->> 'cell_id') AS job
    FROM tool_calls
    WHERE host = 'codex' AND tool_name IN ('write_stdin', 'wait') AND coalesce(arguments ->> 'chars', '') = ''
        AND in_scope(project, called_at)
),

lone_polls AS (
    FROM polls SEMI JOIN (
        SELECT thread, turn_number
        FROM tool_calls SEMI JOIN polls USING (thread, turn_number)
        GROUP BY ALL
        HAVING count(*) = 1
    ) USING (thread, turn_number)
),

-- Codex waits five minutes at most, so each poll is needed for the part of that which the one before it took.
repeats AS (
    SELECT poll.*, poll.context_tokens * greatest(1 - coalesce(earlier.duration_ms, 0) / 300000, 0) AS tokens
    FROM lone_polls AS poll
    JOIN lone_polls AS earlier ON earlier.thread = poll.thread AND earlier.turn_number + 1 = poll.turn_number
        AND earlier.job = poll.job
    WHERE coalesce(earlier.duration_ms, 0) < 240000
)

SELECT
    project, host, session_id, count(*) AS turns, sum(tokens) AS tokens,
    sum(tokens * cache_read_price) / 1e6 AS dollars, min(called_at) AS began_at,
    ceil(epoch(max(called_at) - min(called_at)) / 60)::BIGINT AS minutes
FROM repeats
LEFT JOIN prices ON prices.model = repeats.model
    AND called_at >= valid_from AND called_at < valid_until
    AND context_tokens > above_tokens AND context_tokens <= up_to_tokens
GROUP BY project, host, session_id, thread, job;
