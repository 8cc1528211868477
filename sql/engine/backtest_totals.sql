SELECT *
FROM
    (
        SELECT count(DISTINCT session_id) AS sessions, count(*) AS calls
        FROM store.tool_calls SEMI JOIN scope USING (session_id)
        WHERE ${models}
    ),
    (
        SELECT
            sum(dollars) AS dollars,
            coalesce(
                list(DISTINCT model ORDER BY model)
                    FILTER (dollars IS NULL AND output_tokens > 0 AND model IS NOT NULL),
                []
            ) AS unpriced
        FROM store.model_turns SEMI JOIN scope USING (session_id)
        WHERE ${models}
    );
