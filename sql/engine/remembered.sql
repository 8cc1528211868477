-- For each session in `recalling`: the rows of `learnt` from its project's latest sessions, as they stood at its start.
-- ASOF on a running count finds those sessions without comparing every session with every other.
WITH numbered AS (
    SELECT
        project,
        session_id,
        learned_at AS first_call,
        row_number() OVER (PARTITION BY project ORDER BY learned_at, session_id) AS number
    FROM learnt
    WHERE content IS NULL
),

wanted AS (
    SELECT
        recaller,
        recalling.project,
        started_at,
        latest.number AS latest_number,
        unnest(range(greatest(latest.number - ${sessions} + 1, 1), latest.number + 1)) AS number
    FROM recalling
    ASOF JOIN (SELECT project, first_call, max(number) AS number FROM numbered GROUP BY ALL) AS latest
        ON recalling.project = latest.project AND started_at > latest.first_call
),

typed AS MATERIALIZED (
    SELECT project, number, session_id, learned_at, from_json(content, ${structure}) AS found
    FROM learnt JOIN numbered USING (project, session_id)
    WHERE content IS NOT NULL AND (project, number) IN (SELECT project, number FROM wanted)
)

SELECT recaller AS _recaller, ${columns} session_id, learned_at, latest_number - number + 1 AS sessions_ago
FROM wanted JOIN typed USING (project, number)
WHERE learned_at < started_at
