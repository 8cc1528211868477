-- What would change how each project's agents work, the most at stake first. It goes by the latest 60 sessions.
-- `said` is an expression that finds the same advice in instruction files.
WITH recent AS (
    SELECT
        project,
        topic,
        count(*) FILTER (shown) AS sessions,
        min(sessions_ago) FILTER (shown) AS last_shown,
        sum(turns)::BIGINT AS turns_at_stake,
        sum(tokens) AS tokens,
        round(sum(dollars), 2) AS dollars_at_stake
    FROM troubles
    WHERE sessions_ago <= 60
    GROUP BY project, topic
),

counted AS (
    FROM recent
    JOIN (SELECT project, count(*) AS of_sessions FROM working_sessions WHERE sessions_ago <= 60 GROUP BY project)
        USING (project)
),

stumbles AS (
    SELECT
        counted.*,
        'stumble' AS kind,
        stumble_name(recalled.kind, recalled.subject, word) AS subject,
        'failed' AS what,
        trouble || ' ' || regexp_replace(advice, 'worked( without it)?\.$$', 'works\1.') AS instruction,
        said
    FROM project_stumbles AS recalled
    JOIN counted ON counted.project = recalled.project
        AND topic = 'stumble ' || stumble_name(recalled.kind, recalled.subject, word)
    -- A line is read in every session, so it must be needed often, or have cost some turns.
    WHERE (chance >= 0.25 OR (chance >= 0.1 AND turns_at_stake >= 10))
        -- Files move, and the line would outlast the name.
        AND (recalled.kind <> 'path' OR recalled.sessions >= 3)
        -- The file is shared, and a path in someone's home directory is not.
        AND NOT regexp_matches(remedy, '^(/home|/Users|/root|\w:)[/\\]')
),

habits AS (
    SELECT
        counted.*,
        'habit' AS kind,
        suggestion_type AS subject,
        'three or more needless turns' AS what,
        instruction,
        said
    FROM counted
    JOIN patterns ON topic = 'pattern ' || suggestion_type
    LEFT JOIN (SELECT DISTINCT project, habit AS suggestion_type, said FROM project_habits)
        USING (project, suggestion_type)
    WHERE instruction IS NOT NULL AND turns_at_stake > 0
        AND sessions >= 3 AND sessions * 3 >= of_sessions AND last_shown <= 10
        -- A few sessions prove a habit only if they are most of them.
        AND (sessions >= 6 OR sessions * 3 >= of_sessions * 2)
),

polling AS (
    SELECT
        counted.*,
        'habit' AS kind,
        'polling' AS subject,
        'five or more turns of only polling a job' AS what,
        against_polling() AS instruction,
        'yield_time_ms' AS said
    FROM counted JOIN (${main_hosts}) USING (project)
    -- The line goes in the file that the main host reads.
    WHERE topic = 'polling' AND host = 'codex' AND sessions >= 3 AND last_shown <= 10
),

settings AS (
    SELECT
        *,
        'setting' AS kind,
        '${setting}' AS subject,
        format('the context passed {}k tokens', ${tokens} // 1000) AS what,
        format('"{}": {}', subject, ${tokens}) AS setting,
        'The trade: Claude Code will compact long sessions sooner. Each compaction takes a pause and loses detail, and '
        || 'its effect on the quality of the work is not known.' AS trade
    FROM counted
    WHERE topic = 'compaction' AND sessions >= 2 AND coalesce(dollars_at_stake, tokens) > 0
)

SELECT
    * EXCLUDE (what, sessions, of_sessions, last_shown, tokens),
    'promote' AS verdict,
    concat_ws(
        '; ',
        format('{} in {} of the last {} sessions', what, sessions, of_sessions),
        nullif(concat_ws(
            ' and ',
            if(turns_at_stake > 0, format('{:,} turn{}', turns_at_stake, if(turns_at_stake > 1, 's', '')), NULL),
            if(dollars_at_stake > 0, format('$${:,.2f}', dollars_at_stake), NULL)
        ), '') || ' at stake'
    ) AS evidence
FROM (FROM stumbles UNION ALL BY NAME FROM habits UNION ALL BY NAME FROM polling UNION ALL BY NAME FROM settings)

UNION ALL BY NAME

SELECT *, regexp_escape(subject) AS said
FROM (${fixes_and_checks}) AS other
WHERE NOT EXISTS (
    FROM stumbles WHERE stumbles.project = other.project AND contains(stumbles.instruction, '`' || other.subject || '`')
)

ORDER BY dollars_at_stake DESC NULLS LAST, turns_at_stake DESC NULLS LAST, project, kind, subject, instruction;
