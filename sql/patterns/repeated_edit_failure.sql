-- version = 2
-- summary = "Two edits running failed on one file, or one failed and the file on disk shows why."
-- priority = 10
-- fresh_for = 0
-- due = ["error"]
-- modes = ["writable"]
-- message = """{% if cause == 'mismatch' and is_patch %}The patch does not fit: {{ mismatch }}.
--     {% elif cause == 'mismatch' %}The text given is not in {{ file }}: {{ mismatch }}.
--     {% else %}{{ failures }} edits of {{ file }} failed in a row.{% endif %}
--     {% if cause == 'several_matches' %} The text occurs more than once; a neighbouring line would make it unique.
--     {% elif cause == 'tabs' %} The file is indented with tabs, and the text given has spaces.
--     {% elif cause == 'unread' %} The host takes a change only after a read of the file.
--     {% elif cause == 'mismatch' %}
--     {% elif just_read and is_patch %} A smaller hunk, copied exactly from the last read, is likelier to fit.
--     {% elif just_read %} After a read, the cause is often indentation or a character that does not show. A short piece
--         of one line is likelier to match.
--     {% else %} {{ tools.read or 'Reading it' }} would show the exact current text, indentation included.{% endif %}"""
-- instruction = "After an edit fails to match, read those lines again and copy one or two of them exactly."
-- skip_unless = { at_least = 1, of = ["edit"] }
-- params = { min_failures = 2 }

WITH calls AS (FROM recent_tool_calls(16) WHERE prompts_ago = 0),

attempts AS (
    SELECT
        *,
        -- A patch's path is that of its first file, and its error names the one that failed.
        CASE
            WHEN outcome = 'ok' OR coalesce(json_array_length(arguments, 'files'), 1) <= 1 THEN coalesce(file, path)
            ELSE nullif(regexp_extract(output, 'expected lines in .*?([^/\\\n]+):(\n|$)', 1), '')
        END AS target
    FROM calls
    WHERE did(actions, 'edit') AND path IS NOT NULL
        AND (outcome = 'ok' OR (outcome = 'error' AND NOT did(actions, 'shell')))
        -- For other errors, such as a hook's refusal, the host's own message says all there is to say.
        AND (
            outcome = 'ok' OR error_class IN ('edit_not_found', 'edit_not_unique', 'file_not_read')
            OR (
                error_class IN ('other', 'tool_error') AND NOT contains(lower(output), 'hook')
                AND regexp_matches(output, '(?i)^.{0,60}(match|not found|old.?str|fail)')
            )
        )
),

streak AS (
    SELECT
        arg_max(path, sequence_number) AS path,
        arg_max(target, sequence_number) AS file,
        count(*) AS failures,
        arg_max_null(mismatch, sequence_number) AS mismatch,
        arg_max(json_exists(arguments, 'files'), sequence_number) AS is_patch,
        arg_max(
            CASE
                WHEN error_class = 'edit_not_unique' THEN 'several_matches'
                WHEN error_class = 'file_not_read' THEN 'unread'
                WHEN edits.mismatch IS NOT NULL THEN 'mismatch'
                WHEN uses_tabs AND regexp_matches(arguments ->> 'old_string', '(?m)^  ') THEN 'tabs'
                ELSE 'no_match'
            END,
            sequence_number
        ) AS cause,
        min(sequence_number) AS first_failure
    FROM (
        SELECT
            *,
            -- A success, or an edit of another file, ends the streak.
            bool_and(outcome = 'error') OVER since
            AND min(parse_filename(coalesce(target, tool_use_id))) OVER since
                = max(parse_filename(coalesce(target, tool_use_id))) OVER since AS in_streak
        FROM attempts
        WINDOW since AS (ORDER BY calls_ago)
    ) AS edits
    WHERE in_streak
    HAVING min(turns_ago) <= 1
        AND (
            cause = 'mismatch'
            OR count(*) FILTER (error_class <> 'file_not_read') >= $min_failures
            -- "Read it first" is nearly always obeyed; only ignoring it in a later turn is news.
            OR (count(DISTINCT turn_number) >= $min_failures AND bool_and(error_class = 'file_not_read'))
        )
)

SELECT
    path,
    file,
    failures,
    cause,
    mismatch,
    is_patch,
    EXISTS (
        FROM calls
        WHERE did(actions, 'read') AND outcome = 'ok' AND sequence_number >= first_failure - 1
            AND contains(concat(calls.path, ' ', command), parse_filename(streak.file))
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

-- At stake: the further failed edits of the file, until one works.
SELECT sequence_number, 'gone' AS saving
FROM next_tool_calls(10)
WHERE path = hit.path AND did(actions, 'edit')
QUALIFY bool_and(outcome = 'error') OVER (ORDER BY sequence_number);
