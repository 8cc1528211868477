-- version = 1
-- summary = "Two edits running failed on one file."
-- priority = 10
-- fresh_for = 0
-- due = ["error"]
-- modes = ["writable"]
-- message = """{{ failures }} edits of {{ file }} failed in a row.
--     {% if cause == 'several_matches' %} The text occurs more than once; a neighbouring line would make it unique.
--     {% elif cause == 'tabs' %} The file is indented with tabs, and the text given has spaces.
--     {% elif cause == 'unread' %} The host takes a change only after a read of the file.
--     {% elif just_read %} One or two lines, copied exactly from the last read, are likelier to match.
--     {% else %} {{ tools.read or 'Reading it' }} would show the exact current text, indentation included.{% endif %}"""
-- instruction = "After an edit fails to match, read those lines again and copy one or two of them exactly."
-- skip_unless = { at_least = "min_failures", of = ["error"] }
-- params = { min_failures = 2 }

WITH calls AS (FROM recent_tool_calls(16) WHERE prompts_ago = 0),

edits AS (
    SELECT
        *,
        -- A success, or an edit of another file, ends the streak.
        bool_and(outcome = 'error') OVER since AND min(path) OVER since = max(path) OVER since AS in_streak
    FROM calls
    WHERE did(actions, 'edit') AND path IS NOT NULL
        AND (outcome = 'ok' OR (outcome = 'error' AND NOT did(actions, 'shell')))
        -- The host's own message says all there is to say about these.
        AND coalesce(error_class, '') NOT IN ('file_changed', 'file_not_found', 'edit_no_change')
    WINDOW since AS (ORDER BY calls_ago)
),

streak AS (
    SELECT
        any_value(path) AS path,
        any_value(coalesce(file, path)) AS file,
        count(*) AS failures,
        arg_max(
            CASE
                WHEN error_class = 'edit_not_unique' THEN 'several_matches'
                WHEN error_class = 'file_not_read' THEN 'unread'
                WHEN uses_tabs AND regexp_matches(arguments ->> 'old_string', '(?m)^  ') THEN 'tabs'
                ELSE 'no_match'
            END,
            sequence_number
        ) AS cause,
        min(sequence_number) AS first_failure
    FROM edits
    WHERE in_streak
    HAVING min(turns_ago) <= 1
        AND (
            count(*) FILTER (error_class <> 'file_not_read') >= $min_failures
            -- "Read it first" is nearly always obeyed; only ignoring it in a later turn is news.
            OR (count(DISTINCT turn_number) >= $min_failures AND bool_and(error_class = 'file_not_read'))
        )
)

SELECT
    path,
    file,
    failures,
    cause,
    EXISTS (
        FROM calls
        WHERE did(actions, 'read') AND outcome = 'ok' AND calls.path = streak.path
            AND sequence_number >= first_failure - 1
    ) AS just_read
FROM streak
-- If the host refuses files that were read after all, the fault is its own and no advice fits.
WHERE cause <> 'unread' OR NOT EXISTS (
    FROM calls AS reads JOIN calls AS refusals USING (path)
    WHERE did(reads.actions, 'read') AND refusals.error_class = 'file_not_read'
        AND (reads.sequence_number < refusals.sequence_number OR path = streak.path)
);

-- Followed when the next thing done to the file is a read, or an edit that works.
SELECT 1
FROM next_tool_calls(5)
WHERE path = hit.path AND list_has_any(actions, ['read', 'edit'])
HAVING arg_min(outcome, sequence_number) = 'ok';
