-- summary = "The latest sessions, with their first prompt, spend and largest context."

WITH matches AS (
    SELECT session_id, min(text) AS matching
    FROM (
        SELECT session_id, text FROM prompts WHERE has_search(text)
        UNION ALL SELECT session_id, command FROM tool_calls WHERE has_search(command)
        UNION ALL SELECT session_id, error_signature FROM tool_calls WHERE has_search(error_signature)
        UNION ALL SELECT session_id, NULL FROM sessions WHERE starts_with(session_id, getvariable('search'))
    )
    GROUP BY ALL
),

spend AS (
    SELECT session_id, round(sum(dollars), 2) AS dollars FROM model_turns GROUP BY ALL
),

listed AS (
    SELECT *, count(*) OVER () AS of_all, if(getvariable('order') = 'dollars', dollars, epoch(ended_at)) AS rank
    FROM sessions_in_scope() LEFT JOIN matches USING (session_id) LEFT JOIN spend USING (session_id)
    WHERE (getvariable('search') IS NULL OR matches.session_id IS NOT NULL)
        AND (getvariable('session') IS NULL OR session_id = getvariable('session'))
    ORDER BY rank DESC NULLS LAST, session_id
    LIMIT coalesce(getvariable('rows'), 50) OFFSET coalesce(getvariable('skip'), 0)
),

openings AS (
    SELECT session_id, arg_min(text, prompt_number) AS first_prompt
    FROM prompts SEMI JOIN listed USING (session_id)
    GROUP BY ALL
),

contexts AS (
    SELECT session_id, max(input_tokens + cache_write_tokens + cache_read_tokens) AS largest_context
    FROM model_turns SEMI JOIN listed USING (session_id)
    WHERE NOT contains(message_id, '/totals/')
    GROUP BY ALL
),

advice AS (
    SELECT session_id, count(*) AS suggested FROM coach_suggestions GROUP BY ALL
)

SELECT
    session_id, started_at, ended_at, project, host, label, first_prompt, matching, prompts, calls, dollars,
    largest_context, coalesce(suggested, 0) AS suggested, of_all
FROM listed
LEFT JOIN openings USING (session_id)
LEFT JOIN contexts USING (session_id)
LEFT JOIN advice USING (session_id)
ORDER BY rank DESC NULLS LAST, session_id;
