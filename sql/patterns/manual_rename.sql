-- version = 2
-- summary = "The same identifier swapped by hand in eight turns."
-- priority = 25
-- fresh_for = 2
-- due = ["rename"]
-- modes = ["writable"]
-- message = "{{ old_name }} became {{ new_name }} by hand in {{ turns }} turns. Wherever else it should change, one whole-word search-and-replace {{ 'across the files' if files > 1 else 'over the file' }} would do it at once."
-- instruction = "Rename an identifier with one search-and-replace, not one edit at a time."
-- skip_unless = { at_least = "min_turns", of = ["rename"] }
-- params = { min_turns = 8, opus = { min_turns = 10 } }

SELECT
    renamed_from AS old_name,
    renamed_to AS new_name,
    count(DISTINCT turn_number) AS turns,
    count(DISTINCT path) AS files
FROM recent_tool_calls(150)
WHERE prompts_ago = 0 AND outcome = 'ok' AND renamed_from IS NOT NULL
    -- Swapping a keyword, a literal, a type or a log level is a decision at each place, and a bulk swap would do harm.
    AND NOT list_has_any([lower(renamed_from), lower(renamed_to)], string_split(
        '_ true false null nil none undefined yes no on off and or not is in if elif else while for of as return '
        || 'yield break continue pass let const var val mut final static readonly public private protected internal '
        || 'pub export async await def defp fn func function class struct interface type enum self this cls '
        || 'any unknown never void object str string bytes char int integer long short float double number bool '
        || 'boolean list dict set tuple map array optional trace debug info log print println warn warning error '
        || 'critical fatal exception get post put patch delete min max left right top bottom',
        ' '
    ))
    AND NOT regexp_full_match(renamed_from, '(?i)(u?int|float|[iuf])(\d+|size)|.')
GROUP BY renamed_from, renamed_to
HAVING turns >= $min_turns AND min(turns_ago) = 0
    -- Where an edit kept the old name beside the new one, the name has other uses.
    AND NOT bool_or(coalesce(regexp_matches(arguments ->> 'new_string', '\b' || renamed_from || '\b'), false))
    -- Swapping only imports leaves the name's uses as they are.
    AND NOT bool_and(coalesce(regexp_matches(removed_text, '^\s*(import|from|use|using|")'), false));

-- Followed when the next swap is made in bulk.
SELECT 1
FROM next_tool_calls(4)
WHERE (did(actions, 'shell') AND contains(command, hit.old_name) AND contains(command, hit.new_name))
    OR (renamed_from = hit.old_name AND (arguments ->> 'replace_all') = 'true');

-- At stake: the later swaps, but for one turn to make them all.
SELECT sequence_number, 'gone' AS saving
FROM later_calls()
WHERE renamed_from = hit.old_name AND renamed_to = hit.new_name
QUALIFY turn_number > min(turn_number) OVER ();
