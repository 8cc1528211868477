-- summary = "One session step by step: prompts, calls, replies, compactions and advice, 200 at a time."

WITH happened AS (
    SELECT
        'call' AS kind, called_at AS happened_at, agent_id, sequence_number, 0 AS place, tool_name AS name,
        coalesce(command, search_term, file, path) AS text, context_tokens,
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

-- The page that holds the advice given at `around`, or else the one asked for, or else the last.
wanted AS (
    SELECT
        coalesce(getvariable('rows'), 200) AS size,
        coalesce(
            min(step) FILTER (kind = 'advice' AND happened_at = getvariable('around')::TIMESTAMP) - 1,
            least(coalesce(getvariable('skip'), 0), max(step) - 1)
        ) // size AS page
    FROM numbered
)

SELECT numbered.* FROM numbered JOIN wanted ON (step - 1) // size = page ORDER BY step;
