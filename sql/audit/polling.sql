-- summary = "Turns in which Codex only asked again whether a job had ended, where one longer wait would do."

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
),

jobs AS (
    SELECT
        project, host, session_id, count(*) AS turns, sum(tokens) AS tokens,
        sum(tokens * cache_read_price) / 1e6 AS dollars, min(called_at) AS began_at,
        ceil(epoch(max(called_at) - min(called_at)) / 60)::BIGINT AS minutes
    FROM repeats
    LEFT JOIN prices ON prices.model = repeats.model
        AND called_at >= valid_from AND called_at < valid_until
        AND context_tokens > above_tokens AND context_tokens <= up_to_tokens
    GROUP BY project, host, session_id, thread, job
)

SELECT
    project,
    host,
    'Running jobs are polled turn after turn' AS title,
    sum(dollars) AS dollars_at_stake,
    sum(tokens) AS tokens_at_stake,
    sum(turns) AS turns,
    arg_max(format('{} polls of one job in {} min', turns, minutes), turns) AS example,
    arg_max(session_id, turns) AS session_id,
    arg_max(began_at, turns) AS happened_at,
    'Add to AGENTS.md: "Wait for a running command with yield_time_ms 300000 rather than polling it."' AS fix,
    'The agent reports no progress while it waits.' AS trade
FROM jobs
GROUP BY project, host
HAVING sum(turns) >= 5;
