-- version = 2
-- summary = "A slow command run again only to filter its output differently."
-- priority = 145
-- fresh_for = 0
-- trial = true
-- due = ["test", "build", "lint", "check"]
-- message = "`{{ check_command }}` ran {{ runs }} times with no edit between, only filtered differently. Its output, saved to a file once, could be searched without the wait."
-- instruction = "Save a slow command's output to a file and search that, rather than running it again with another filter."
-- skip_unless = { at_least = "min_runs", of = ["test", "build", "lint", "check"], since = ["edit"] }
-- params = { min_runs = 2, slow_seconds = 15 }

SELECT bare_command AS check_command, count(DISTINCT command) AS runs
FROM (
    SELECT
        *,
        -- A script in a here-document may edit, and a loop repeats on purpose.
        bool_or(
            NOT (is_looking(actions) OR is_check(actions)) OR did(actions, 'edit')
            OR coalesce(regexp_matches(command, '<<|\bdone\b'), false)
        ) OVER (ORDER BY calls_ago) AS is_older,
        seconds_taken(duration_ms, output, called_at - lag(called_at) OVER (ORDER BY sequence_number)) AS seconds
    FROM recent_tool_calls(10)
    WHERE prompts_ago = 0
)
WHERE NOT is_older AND is_check(actions) AND seconds >= $slow_seconds
GROUP BY bare_command
HAVING runs >= $min_runs AND bool_or(calls_ago = 0 AND contains(command, '|'));

-- Followed when it is not run a further time before an edit, or is saved to a file.
SELECT 1
FROM next_tool_calls(2)
HAVING count(*) = 2
    AND NOT bool_or(coalesce(bare_command = hit.check_command AND NOT regexp_matches(command, 'tee |> ?/'), false));
