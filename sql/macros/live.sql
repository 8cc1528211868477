-- Live, the runner passes in just the window, with its distances, so a filter replaces the join.

CREATE TEMP VIEW window_calls AS SELECT *, 0 AS calls_ago, 0 AS turns_ago, 0 AS prompts_ago FROM tool_calls;

CREATE TEMP MACRO recent_tool_calls(n) AS TABLE
SELECT * FROM window_calls WHERE calls_ago < n;
