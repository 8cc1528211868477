-- version = 1
-- summary = "The same identifier swapped by hand in four turns."
-- priority = 25
-- due = ["rename"]
-- modes = ["writable"]
-- message = "{{ old_name }} became {{ new_name }} by hand in {{ turns }} turns. One search-and-replace {{ 'across the files' if files > 1 else 'over the file' }} would do the rest at once."
-- instruction = "Rename an identifier with one search-and-replace, not one edit at a time."
-- params = { min_turns = 4 }

SELECT
    renamed_from AS old_name,
    renamed_to AS new_name,
    count(DISTINCT turn_number) AS turns,
    count(DISTINCT path) AS files
FROM recent_tool_calls(30)
WHERE prompts_ago = 0 AND outcome = 'ok' AND renamed_from IS NOT NULL
GROUP BY renamed_from, renamed_to
HAVING turns >= $min_turns AND min(turns_ago) = 0;

-- Followed when the next swap is made in bulk.
SELECT 1
FROM next_tool_calls(4)
WHERE (did(actions, 'shell') AND contains(command, hit.old_name) AND contains(command, hit.new_name))
    OR (renamed_from = hit.old_name AND (arguments ->> 'replace_all') = 'true');
