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
        recalling.session_id,
        recalling.project,
        recalling.started_at,
        unnest(range(greatest(latest.number - 19, 1), latest.number + 1)) AS number
    FROM recalling
    ASOF JOIN latest ON recalling.project = latest.project AND recalling.started_at > latest.learned_at
),

earlier AS (
    SELECT
        wanted.session_id AS recalled_by,
        session_checks.*,
        count(DISTINCT session_checks.session_id) OVER (PARTITION BY wanted.session_id, wanted.project) AS of_sessions
    FROM wanted
    JOIN numbered USING (project, number)
    JOIN session_checks ON session_checks.session_id = numbered.session_id AND session_checks.project = wanted.project
    WHERE session_checks.learned_at < wanted.started_at AND numbered.session_id <> wanted.session_id
)

SELECT
    recalled_by AS session_id,
    project,
    action,
    name,
    first(command ORDER BY partial, length(command), command) AS command,
    bool_and(partial) AS partial,
    count(DISTINCT earlier.session_id) AS sessions,
    of_sessions
FROM earlier
GROUP BY recalled_by, project, action, name, of_sessions
