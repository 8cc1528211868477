-- version = 2
-- summary = "An error that an earlier session of this project cleared, and the step that cleared it."
-- priority = 5
-- fresh_for = 0
-- due = ["failed"]
-- message = "An earlier session in this project met the same error, and it cleared after `{{ fix }}`."
-- plain_message = "This error happened before in this project. `{{ fix }}` fixed it."

WITH calls AS (FROM recent_tool_calls(10)),

known AS (
    SELECT error_signature, first(fix ORDER BY length(fix), fix) AS fix, list(fix) AS fixes
    FROM recall('session_fixes') AS earlier JOIN calls USING (error_signature)
    WHERE turns_ago = 0
        -- The same words from another program are another error.
        AND contains(bare_command, regexp_extract(failed_command, '^(cd \S+ && )?(\w+=\S* )*(\S+)', 3))
        -- So are those of a wrapper that only points at the real error, and of a script written for the moment.
        AND NOT regexp_matches(error_signature, '(?i)see (above|below|the log)')
        AND NOT regexp_matches(command, '<<|/tmp/\S+\.(py|[jt]s|sh)\b')
        -- A fix that is the command itself, with a prefix, fits only that command.
        AND (NOT ends_with(earlier.fix, failed_command) OR contains(bare_command, failed_command))
    GROUP BY error_signature
)

SELECT fix, error_signature
FROM known
-- Where different steps have cleared it, the error has several causes and its text does not say which.
WHERE list_bool_and([contains(other, known.fix) FOR other IN fixes])
    -- It has been tried just now, or the error itself suggests it.
    AND NOT EXISTS (
        FROM calls WHERE contains(bare_command, known.fix) OR (turns_ago = 0 AND contains(output, known.fix))
    );

-- Followed when that step is run.
SELECT 1 FROM next_tool_calls(3) WHERE contains(bare_command, split_part(hit.fix, ' && ', -1));

-- At stake: the turns of searching before that step is run.
SELECT unnest(list(sequence_number) FILTER (turns_later < fixed_after)) AS sequence_number, 'gone' AS saving
FROM (
    SELECT *, min(turns_later) FILTER (contains(bare_command, split_part(hit.fix, ' && ', -1))) OVER () AS fixed_after
    FROM next_tool_calls(8)
)
WHERE is_looking(actions) OR error_signature = hit.error_signature;
