-- The lesson for the turn just ended, or none. `tool_calls` and `turn_findings` hold only that turn.
-- An angle is taught once per topic. It holds no session text, since it travels with a shared lesson.
WITH touched AS (
    SELECT DISTINCT topic, calls.* EXCLUDE (sign)
    FROM (SELECT *, unnest(signs_of(file, steps, failed, output)) AS sign FROM tool_calls) AS calls
    JOIN signals ON shows(sign.kind, sign.name, signals.kind, signal)
),

-- The notebook may ask for harder or easier lessons, by one level.
nudges AS (
    SELECT
        topic,
        sign(
            count_if(regexp_matches(line, '(?i)harder|deeper'))
            - count_if(regexp_matches(line, '(?i)easier|simpler'))
        ) AS nudge
    FROM (SELECT DISTINCT topic FROM touched) JOIN notebook ON section LIKE '%/level%' AND mentions(line, topic)
    GROUP BY topic
),

topics AS (
    SELECT
        topic,
        count(*) AS calls,
        confidence,
        confidence IS NOT NULL AS in_profile,
        count(*) >= 2 AND count(*) * 4 >= (SELECT count(*) FROM tool_calls) AS is_prominent,
        CASE WHEN confidence = 10 AND coalesce(nudge, 0) >= 0 THEN 'cutting-edge' ELSE ['junior', 'mid', 'senior'][
            least(3, greatest(1, (coalesce(confidence, 0) + 2) // 3) + coalesce(nudge, 0)).greatest(1)
        ] END AS level
    FROM touched LEFT JOIN lesson_profile USING (topic) LEFT JOIN nudges USING (topic)
    GROUP BY topic, confidence, nudge
),

pitfalls AS (
    SELECT
        topic,
        'pitfall: ' || coalesce(
            nullif(regexp_extract(output, '\b([A-Z][A-Za-z]{2,30}(Error|Exception)|(TS|CS|E)\d{4})\b', 1), ''),
            CASE WHEN list_contains(actions, 'test') THEN 'a failing test' END,
            CASE WHEN list_contains(actions, 'lint') THEN 'a lint finding' END,
            CASE WHEN list_contains(actions, 'build') THEN 'a build error' END,
            replace(coalesce(error_class, 'a failure'), '_', ' ')
        ) AS angle,
        coalesce(error_signature, bare_command) AS evidence
    FROM touched
    -- An edit that missed its mark is the agent's slip, and teaches the person nothing.
    WHERE failed AND list_contains(actions, 'shell')
    UNION ALL
    SELECT topic, 'pitfall: ' || replace(suggestion_type, '_', ' '), message
    FROM turn_findings, topics
    WHERE suggestion_type IN (
        'known_fix', 'skipped_project_check', 'edit_without_test', 'unread_test', 'stale_context',
        'test_after_every_edit', 'manual_rename'
    )
    QUALIFY rank() OVER (ORDER BY calls DESC) = 1
),

practices AS (
    SELECT
        topic,
        'pattern: ' || CASE
            WHEN renamed_from IS NOT NULL THEN 'renaming safely'
            WHEN list_contains(actions, 'edit') AND file_kind = 'test' THEN 'writing tests'
            WHEN list_contains(actions, 'install') THEN 'managing dependencies'
            WHEN list_contains(actions, 'edit') AND file_kind = 'code' AND changed_lines >= 40
                THEN 'structuring new code'
            WHEN regexp_matches(bare_command, 'git (rebase|bisect|worktree|cherry-pick)') THEN 'reshaping history'
        END AS angle,
        coalesce(file, bare_command) AS evidence
    FROM touched
    WHERE outcome = 'ok' AND angle IS NOT NULL
),

-- "Don't know" returns after 3 days, then 6, then 12, until it is known.
not_known AS (
    SELECT
        topic,
        angle,
        arg_max(lesson_id, taught_at) AS evidence,
        max(taught_at) + INTERVAL 3 DAY * (1 << least(count(*) - 1, 10)) AS returns_at
    FROM lessons
    GROUP BY topic, angle
    HAVING arg_max(feedback, feedback_at) = 'dont_know'
),

reviews AS (FROM not_known WHERE $now >= returns_at),

-- Lower confidence is no reason to go over the same ground before its review.
awaiting_review AS (SELECT topic FROM not_known WHERE regexp_matches(angle, '^(foundations|deep dive)')),

candidates AS (
    SELECT
        1 AS priority, 'a notebook follow-up' AS reason, topic,
        'follow-up ' || left(md5(line), 8) AS angle, line AS evidence
    FROM topics
    JOIN notebook ON section LIKE '%/follow%' AND mentions(line, topic) AND NOT regexp_matches(line, '(?i)^\[x\]')
    UNION ALL
    SELECT 1.5, 'a review', topic, angle, 'lesson ' || evidence || ' was marked as not known' FROM reviews
    UNION ALL
    SELECT 2, 'a pitfall', topic, angle, evidence FROM pitfalls JOIN topics USING (topic) WHERE in_profile
    UNION ALL
    SELECT 3, 'a pattern', topic, angle, evidence FROM practices JOIN topics USING (topic) WHERE in_profile
    UNION ALL
    SELECT 4, 'a pitfall outside the profile', topic, angle, evidence
    FROM pitfalls JOIN topics USING (topic)
    WHERE NOT in_profile AND is_prominent
    UNION ALL
    SELECT 5, 'a knowledge gap', topic, 'foundations at confidence ' || confidence, NULL
    FROM topics
    WHERE confidence < 5 AND topic NOT IN (FROM awaiting_review)
    UNION ALL
    SELECT 6, 'a deep dive', topic, 'deep dive at confidence ' || confidence, NULL
    FROM topics
    WHERE confidence BETWEEN 4 AND 6 AND topic NOT IN (FROM awaiting_review)
)

SELECT reason, topic, level, angle, evidence
FROM candidates JOIN topics USING (topic)
WHERE reason = 'a review'
    OR level = 'cutting-edge'
    OR NOT EXISTS (FROM lessons WHERE lessons.topic = candidates.topic AND lessons.angle = candidates.angle)
ORDER BY priority, calls DESC, topic, angle, evidence
LIMIT 1;
