-- summary = "One session step by step: prompts, calls, replies, compactions and advice, 200 at a time."

WITH happened AS (
    SELECT
        'call' AS kind, called_at AS happened_at, agent_id, sequence_number, 0 AS place, tool_name AS name,
        coalesce(command, search_term, file, path, arguments ->> 'description') AS text, context_tokens,
        if(failed AND outcome = 'ok', 'failed', outcome) AS outcome,
        CASE WHEN failed THEN coalesce(error_signature, error_class) END AS error
    FROM tool_calls
    WHERE session_id = chosen_session()

    UNION ALL BY NAME
    SELECT
        own.moment AS kind, happened_at, agent_id, sequence_number, moment_number AS place,
        coalesce(agent_type, source) AS name, source,
        CASE kind WHEN 'prompt' THEN prompt WHEN 'stop' THEN last_reply END AS text
    FROM moments AS own
    WHERE session_id = chosen_session() AND kind <> 'after_turn' AND (kind <> 'stop' OR text IS NOT NULL)

    UNION ALL BY NAME
    SELECT
        'advice' AS kind, suggested_at AS happened_at, agent_id, sequence_number,
        coalesce(moment_number, 0) + 0.5 AS place, suggestion_type AS name, message AS text, status, listener, followed,
        wrong, dollars_at_stake
    FROM scored_findings()
    WHERE session_id = chosen_session() AND status <> 'trial'
),

-- A subagent's steps stay together, after the main agent's last call before it began.
subagents AS (
    SELECT sub.agent_id, began_at, coalesce(max(main.sequence_number), 0) AS after_call
    FROM (SELECT agent_id, min(happened_at) AS began_at FROM happened WHERE agent_id IS NOT NULL GROUP BY ALL) AS sub
    LEFT JOIN (FROM happened WHERE agent_id IS NULL AND kind = 'call') AS main ON main.happened_at <= began_at
    GROUP BY ALL
),

numbered AS (
    SELECT
        row_number() OVER (
            ORDER BY
                coalesce(after_call, sequence_number), agent_id IS NOT NULL OR kind <> 'call',
                coalesce(began_at, happened_at), agent_id NULLS FIRST, sequence_number, place, name
        ) AS step,
        happened.* EXCLUDE (place),
        count(*) OVER () AS of_all
    FROM happened LEFT JOIN subagents USING (agent_id)
),

-- The advice given at the time `around`, or else the first step from then on.
sought AS (
    SELECT arg_min(step, (kind <> 'advice' OR happened_at <> getvariable('around')::TIMESTAMP, step)) AS sought_step
    FROM numbered
    WHERE happened_at >= getvariable('around')::TIMESTAMP
)

-- The page that holds that step, or else the one asked for, or else the last.
SELECT numbered.*, step IS NOT DISTINCT FROM sought_step AS is_sought
FROM numbered, sought, (SELECT coalesce(getvariable('rows'), 200) AS size)
WHERE (step - 1) // size = coalesce(sought_step - 1, least(coalesce(getvariable('skip'), 0), of_all - 1)) // size
ORDER BY step;
