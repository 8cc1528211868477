-- For each session in `recalling`: the checks of the project's latest 20 sessions before it.
-- ASOF on a running count finds them without comparing every session with every other.
WITH numbered AS (
    SELECT
        project,
        session_id,
        min(learned_at) AS learned_at,
        row_number() OVER (PARTITION BY project ORDER BY min(learned_at), session_id) AS number
    FROM session_checks
    GROUP BY project, session_id
),

latest AS (
    SELECT project, learned_at, max(number) AS number FROM numbered GROUP BY ALL
),

wanted AS (
    SELECT
        recalling.session_id AS recalled_by,
        recalling.project,
        recalling.started_at,
        least(latest.number, 20) AS of_sessions,
        unnest(range(greatest(latest.number - 19, 1), latest.number + 1)) AS number
    FROM recalling
    ASOF JOIN latest ON recalling.project = latest.project AND recalling.started_at > latest.learned_at
),

-- A rank stands for each command, since the least number is far quicker to find than the plainest text.
checks AS (
    SELECT
        project,
        number,
        action,
        name,
        command,
        partial,
        session_checks.learned_at,
        dense_rank() OVER (ORDER BY partial, length(command), command) AS plainness,
        row_number() OVER (
            PARTITION BY project, number, action, name ORDER BY session_checks.learned_at
        ) = 1 AS is_first
    FROM session_checks JOIN numbered USING (project, session_id)
),

counted AS (
    SELECT recalled_by, project, action, name, of_sessions, min(plainness) AS plainness, count_if(is_first) AS sessions
    FROM wanted JOIN checks USING (project, number)
    WHERE learned_at < started_at
    GROUP BY ALL
)

SELECT recalled_by AS session_id, project, action, name, command, partial, sessions, of_sessions
FROM counted JOIN (SELECT DISTINCT plainness, command, partial FROM checks) USING (plainness)
