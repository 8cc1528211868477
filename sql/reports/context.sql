-- summary = "How the main agent's context grew in one session: the largest in each of up to 90 runs of turns."

WITH turns AS (
    SELECT row_number() OVER in_order AS turn, ntile(90) OVER in_order AS run, responded_at, context_tokens, dollars
    FROM priced_turns
    WHERE session_id = chosen_session() AND agent_id IS NULL AND is_turn AND context_tokens > 0
    WINDOW in_order AS (ORDER BY responded_at, message_id)
)

SELECT
    min(turn) AS first_turn, max(turn) AS last_turn, min(responded_at) AS responded_at,
    max(context_tokens) AS context_tokens, round(sum(dollars), 4) AS dollars
FROM turns
GROUP BY run
ORDER BY first_turn;
